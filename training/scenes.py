"""Rebuild photos/scenes.npz: the text tower's embeddings of photos/scenes.toml. No photo is used."""

import numpy as np

from landloom.core.options import Run
from landloom.encoders.checkpoints import DEFAULT
from landloom.encoders.encoder import Siglip
from landloom.learning.saving import save_model
from landloom.sources.photos.vocabulary import SHIPPED_VECTORS, captions

vectors = Siglip().describe(captions(), Run()).astype(np.float16)
meta = {
    "captions": captions(),
    "encoder": f"{DEFAULT.name}@{DEFAULT.revision}",
    "licence": "Apache-2.0 (Google)",
}
save_model(SHIPPED_VECTORS, "scenes", meta, {"vectors": vectors})
