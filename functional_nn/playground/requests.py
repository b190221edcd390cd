"""All that the page may ask, with the limits on it."""

from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ..errors import InputError

MOST_RULES, MOST_LAYERS, MOST_WIDTH, MOST_STEPS = 4, 4, 32, 1000
MOST_TYPED_WEIGHTS = 64
MOST_FILE_BYTES = 20_000_000

Index = Annotated[int, Field(ge=0, lt=1 << 20)]
Name = Annotated[str, Field(max_length=300)]
Number = Annotated[float, Field(ge=-1e30, le=1e30)]


class _Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Settings(_Checked):
    """What a race cannot change once it has begun. No `rules` stands for the model's usual ones."""

    rules: Annotated[tuple[Name, ...], Field(max_length=MOST_RULES)] = ()
    hidden: Annotated[
        tuple[Annotated[int, Field(ge=1, le=MOST_WIDTH)], ...], Field(max_length=MOST_LAYERS)
    ] = ()
    activation: Literal["tanh", "relu", "sigmoid", "gelu", "silu"] = "tanh"
    optimizer: Literal["sgd", "adam", "rmsprop"] = "sgd"
    batch_size: Annotated[int, Field(ge=1, le=128)] = 1
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0


class Look(_Checked):
    """Any that is given becomes the chosen rule, or neuron."""

    do: Literal["look"]
    racer: Index | None = None
    neuron: tuple[Index, Index] | None = None  # Its layer, and its place there.


class Open(_Checked):
    do: Literal["open"]
    table: Name
    against_rest: Index | None = None


class Upload(_Checked):
    do: Literal["upload"]
    name: Name
    content: Annotated[Base64Bytes, Field(max_length=MOST_FILE_BYTES)]
    target: Name = ""


class Configure(_Checked):
    do: Literal["configure"]
    settings: Settings


class Place(_Checked):
    """Without a `row`, the point is a new one."""

    do: Literal["place"]
    row: Index | None = None
    x: tuple[Number, Number]
    label: Index
    is_held_out: bool = False


class Remove(_Checked):
    do: Literal["remove"]
    row: Index


class Wire(_Checked):
    """Sets the chosen neuron of the start, in the table's units."""

    do: Literal["wire"]
    weights: Annotated[tuple[Number, ...], Field(max_length=MOST_TYPED_WEIGHTS)]
    threshold: Number


class Separate(_Checked):
    do: Literal["separate"]


class Advance(_Checked):
    do: Literal["advance"]
    steps: Annotated[int, Field(ge=1, le=MOST_STEPS)]


class Rewind(_Checked):
    do: Literal["rewind"]
    moment: Index


class SetRate(_Checked):
    do: Literal["rate"]
    racer: Index
    rate: Annotated[float, Field(ge=0, le=1000)]


class Freeze(_Checked):
    do: Literal["freeze"]
    layer: Index
    is_frozen: bool


class Download(_Checked):
    do: Literal["download"]
    what: Literal["model", "script"]


Request = (
    Look | Open | Upload | Configure | Place | Remove | Wire | Separate | Advance | Rewind | SetRate
    | Freeze | Download
)  # fmt: skip
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="do")])


def _refusal(error: ValidationError) -> InputError:
    first = error.errors(include_input=False)[0]
    field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "The request")
    return InputError(f"{field[:80]}: {first['msg'][:300]}.")


def request_in(text: str | bytes) -> Request:
    try:
        return _REQUEST.validate_json(text)
    except ValidationError as error:
        raise _refusal(error) from None


def settings_of(**given: Any) -> Settings:
    try:
        return Settings(**given)
    except ValidationError as error:
        raise _refusal(error) from None
