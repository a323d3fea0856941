"""The options of the image source and of the `image` commands."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from landloom.core.options import Input, SourceOptions


def _joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _odd(value: int) -> int:
    if value % 2 == 0:
        raise ValueError("a window has an odd width")
    return value


# Names with commas between them. Python and project files may give a list.
Names = Annotated[str, BeforeValidator(_joined)]
Odd = Annotated[int, AfterValidator(_odd)]
Sensor = Literal[
    "landsat4", "landsat5", "landsat7", "landsat8", "landsat9", "sentinel2", "alphaearth", "tessera"
]
HeightUnit = Literal["m", "ft"]


class SceneOptions(SourceOptions):
    """How to read an image."""

    bands: Names | None = Field(
        None,
        description="A stack's band names in order, such as blue,green,red,nir,swir1,swir2. A - leaves "
        "one out.",
    )
    sensor: Sensor | None = Field(
        None, description="What made a stack whose bands are named by number, such as B4, or not at all."
    )
    scale: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="For a stack that does not say so: reflectance is the stored value times this, plus "
        "the offset.",
    )
    offset: float | None = Field(None, allow_inf_nan=False, description="See the scale.")
    nodata: float | None = Field(
        None, description="A stored value that means no data, in a stack that does not say so."
    )
    mask: Input | None = Field(
        None, description="A raster of cloud: Fmask, QA_PIXEL, SCL and so on by its name, else all but 0."
    )
    keep_clouds: bool = Field(False, description="Ignore the image's own quality band.")
    clip: Input | None = Field(None, description="Polygons to cut the result to.")


class TerrainOptions(SceneOptions):
    """How to read an image and its elevation."""

    dem: Input | None = Field(None, description="Elevation, on any grid.")
    dem_unit: HeightUnit | None = Field(
        None, description="The unit of the DEM's heights; by default the one that it states, else metres."
    )


class ImageOptions(TerrainOptions):
    """The `[image]` table of a project."""

    examples: Input | None = Field(
        None, description="Labelled points, lines or polygons to learn from, or a class raster."
    )
    column: str | None = Field(None, description="The label column of the examples.")
    rules: Input | None = Field(
        None,
        description="A file of threshold rules. With no examples, rules or model, the shipped `five` are "
        "used.",
    )
    method: Literal["auto", "maxlik", "tree", "forest", "boosted", "paper"] = Field(
        "auto",
        description="How to learn from examples. `auto` blends methods by spatial cross-validation; "
        "`paper` is `tree`.",
    )
    features: Names | None = Field(
        None,
        description="What to learn from, in place of the method's own choice, such as \"red, nir, "
        'entropy(nir, 7)".',
    )
    priors: Literal["equal", "sample"] = Field(
        "equal",
        description="For `maxlik`: whether classes are equally likely, or as likely as among the examples.",
    )
    smooth: Odd | None = Field(
        None,
        ge=1,
        le=15,
        description="Width in pixels over which probabilities are averaged: 5 for `auto`, else 1, which "
        "is none.",
    )
    no_align: bool = Field(
        False,
        description="Stop `auto` from moving the map by a pixel where the examples are clearly offset "
        "from the image.",
    )
    model: Input | None = Field(None, description="A saved model to use in place of examples.")
    training_image: Input | None = Field(
        None, description="For a model saved before 0.3, the image that it learned from, to normalise to."
    )
    save_model: Input | None = Field(None, description="Save what was learned to this file.")

    @model_validator(mode="after")
    def _one_classifier(self) -> Self:
        if sum(value is not None for value in (self.examples, self.rules, self.model)) > 1:
            raise ValueError("Give only one of --examples, --rules and --model.")
        if self.training_image is not None and self.model is None:
            raise ValueError("--training-image needs --model.")
        if self.examples is None:
            learning = {"method": self.method not in ("auto", "paper"), "features": self.features}
            for name, value in {**learning, "save-model": self.save_model}.items():
                if value:
                    raise ValueError(f"--{name} needs --examples to learn from.")
        return self


class ClassifyOptions(ImageOptions):
    """Options of `image classify`."""

    mmu: float = Field(
        0,
        ge=0,
        allow_inf_nan=False,
        description="Minimum mapping unit in hectares: smaller patches join a neighbour.",
    )
    confidence: bool = Field(
        False, description="Also write OUT-confidence.tif: the chosen class's probability in percent."
    )
    signatures: bool = Field(
        False,
        description="Also write each class's spectral signature and separability, as a plot and two tables.",
    )
    compare: bool = Field(
        False,
        description="Also cross-validate every method, and write their accuracy and kappa to "
        "OUT-methods.csv.",
    )

    @model_validator(mode="after")
    def _examples_to_study(self) -> Self:
        if (self.signatures or self.compare) and self.examples is None:
            raise ValueError("--signatures and --compare need --examples.")
        return self


class TextureOptions(SceneOptions):
    """Options of `image texture`."""

    band: str | None = Field(
        None,
        description="A band's name or number, or an index. Near infrared if there is one, else the first "
        "band.",
    )
    window: Odd = Field(7, ge=3, le=31, description="Width of the moving window in pixels.")
    levels: int = Field(32, ge=2, le=256, description="Number of gray levels.")
    range: tuple[float, float] | None = Field(
        None,
        description="Values of the lowest and highest level; by default the band's 0.1 and 99.9 percentiles.",
    )
    measures: Names | None = Field(
        None,
        description="Which to write, of mean, variance, homogeneity, contrast, dissimilarity, entropy, "
        "second_moment and correlation; all by default.",
    )


class IndexOptions(TerrainOptions):
    """Options of `image indices`."""

    indices: Names | None = Field(
        None,
        description='Indices or any other features, such as "ndvi, slope"; by default every index that '
        "the bands allow.",
    )


class RegisterOptions(SceneOptions):
    """Options of `image register`."""

    reference: Input | None = Field(None, description="An image that is already in the right place.")
    points: Input | None = Field(
        None, description="Your own tie points: a table of column, row, x and y, or a QGIS .points file."
    )
    band: str | None = Field(None, description="The band to match; by default one that both images have.")
    order: int = Field(2, ge=1, le=3, description="Degree of the polynomial.")
    resampling: Literal["nearest", "bilinear", "cubic"] = Field(
        "cubic", description="How values are taken between pixels. Use `nearest` for classes."
    )
