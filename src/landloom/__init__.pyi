from .api.accuracy import assess as assess
from .api.accuracy import sample as sample
from .api.buildings import label_buildings as label_buildings
from .api.buildings import measure_buildings as measure_buildings
from .api.builtup import extract_builtup as extract_builtup
from .api.builtup import train_builtup as train_builtup
from .api.demo import run_demo as run_demo
from .api.draw import draw_map as draw_map
from .api.fetch import fetch as fetch
from .api.image import classify_image as classify_image
from .api.image_tools import image_indices as image_indices
from .api.image_tools import image_texture as image_texture
from .api.image_tools import register_image as register_image
from .api.map import map_land_use as map_land_use
from .api.photos import PhotoEmbeddings as PhotoEmbeddings
from .api.photos import embed_photos as embed_photos
from .api.photos import label_photos as label_photos
from .api.results import ClassRaster as ClassRaster
from .api.results import LabelledRows as LabelledRows
from .api.results import MappedRegions as MappedRegions
from .api.review import review_map as review_map
from .api.suggest import suggest as suggest
from .core.errors import InputError as InputError
from .core.errors import LandloomError as LandloomError
from .core.legend import Legend as Legend
from .core.legend import load_legend as load_legend
from .io.rasters import Raster as Raster
from .regions.blocks import make_blocks as make_blocks
from .sources.buildings.measures import branching_degree as branching_degree
from .sources.buildings.measures import centre_line as centre_line
from .sources.buildings.measures import effective_width as effective_width
from .sources.buildings.measures import straight_skeleton as straight_skeleton

__version__: str
__all__: list[str]
