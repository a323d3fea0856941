"""Rebuild photos/scenes.npz: the text tower's embeddings of photos/scenes.toml. No photo is used."""

import numpy as np

from landloom.files.models import save_model
from landloom.photos.checkpoints import DEFAULT
from landloom.photos.encoders import Siglip
from landloom.photos.scenes import SHIPPED_VECTORS, caption, listing
from landloom.settings import Run

words = [words for _, _, words in listing()]
vectors = Siglip().describe([caption(text) for text in words], Run()).astype(np.float16)
meta = {"words": words, "encoder": f"{DEFAULT.name}@{DEFAULT.revision}", "licence": "Apache-2.0 (Google)"}
save_model(SHIPPED_VECTORS, "scenes", meta, {"vectors": vectors})
