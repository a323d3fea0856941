"""What every public function has: guarded writes, messages that suit the caller, and its options' help."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from landloom.core.errors import LandloomError
from landloom.core.options import Settings
from landloom.core.secrets import without_secrets
from landloom.core.summary import Summary
from landloom.core.wording import for_caller
from landloom.io.output import guarded_writes

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def public(*kinds: type[Settings]) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a public function of one whose keywords are checked, and described, by these options."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            try:
                with guarded_writes():
                    result = function(*arguments, **keywords)
            except LandloomError as error:
                error.args = (for_caller(str(error)),)
                if (cause := error.__cause__ or error.__context__) and without_secrets(str(cause)) != str(
                    cause
                ):
                    raise error from None
                raise
            if isinstance(summary := getattr(result, "summary", result), Summary):
                summary.notes[:] = map(for_caller, summary.notes)
            return result

        text, names = inspect.getdoc(function) or "", inspect.signature(function).parameters
        helps = {name: field.description for kind in kinds for name, field in kind.model_fields.items()}
        described = re.findall(r"\w+", " ".join(re.findall(r"(?m)^[\w, ]+(?=\n    )", text)))
        listing = "".join(
            f"{name}\n    {helps[name]}\n" for name in names if name in helps.keys() - described
        )
        call.__doc__ = text.replace(
            "\nReturns\n", f"\nOther Parameters\n----------------\n{listing}\nReturns\n"
        )
        return call

    return decorate
