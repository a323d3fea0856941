"""The photos behind each region's evidence, for the page, the report and review."""

import numpy as np
import pandas as pd

from landloom.core.arrays import Array
from landloom.core.evidence import label_columns
from landloom.sources.photos.sampling import Sampler

MIN_LISTED = 0.1  # the least weight for which a photo is listed, unless it is its region's strongest
COLUMNS = ["region", "file", "weight", "label", "confidence", "owner", "licence", "link"]
COLUMNS += ["indoors", "lon", "lat", "heading"]


def photo_details(sampler: Sampler, line_weights: Array) -> pd.DataFrame:
    """A row for each region and photo. `weight` is the chance that it shows the region and a class."""
    views, relevance = sampler.views, sampler.shown.sum(axis=1)
    chances = sampler.shown / np.maximum(relevance, 1e-12)[:, None]
    labels = label_columns(pd.DataFrame(chances, columns=sampler.classifier.legend.names))
    # Without a licence, the owner is no credit, and may be the name of a private person or a camera.
    owner = views.owner.where(views.licence.notna())
    photos = views.assign(file=views.path, owner=owner, relevance=relevance, indoors=sampler.indoor)
    photos = photos.join(labels[["label", "confidence"]]).dropna(subset="label")
    details = sampler.lines.assign(weight=line_weights).merge(photos, left_on="camera", right_on="burst")
    details = details.assign(weight=details.weight * details.relevance).sort_values("weight", ascending=False)
    details = details.drop_duplicates(["region", "content"]).drop_duplicates(["region", "file"])
    return details.loc[(details.weight >= MIN_LISTED) | ~details.region.duplicated(), COLUMNS]
