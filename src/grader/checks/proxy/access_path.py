"""Describe how a check reached a value from a variable, as in `model.predict(X)`."""

from dataclasses import dataclass, field

from grader.values.deserialization import deserialize_for_display
from grader.values.formatting import describe_type, format_value
from grader.values.schema import WireValue


@dataclass(frozen=True, slots=True)
class AccessPath:
    """One step, `action`, applied to `parent`. A path with no `parent` is the variable `name` itself."""

    name: str
    key: str  # identifies the value in recordings and call logs
    parent: "AccessPath | None" = None
    action: str = ""  # an `RpcRequest.action`, ".name" for an attribute, or "[label]" for an item of a local copy
    arguments: list[WireValue] = field(default_factory=list)
    keywords: dict[str, WireValue] = field(default_factory=dict)

    @property
    def has_call(self) -> bool:
        return self.action == "call" or bool(self.parent and self.parent.has_call)

    @property
    def is_implicit(self) -> bool:
        """True if the path has a step that Python or a library performed, which feedback should not mention."""
        if self.action in ("repr", "str", "format", "signature", "as_data") or self.action.startswith(".__"):
            return True
        return bool(self.parent and self.parent.is_implicit)

    @property
    def text(self) -> str:
        """The path as a Python expression."""
        if not self.parent:
            return self.name
        parent_text = self.parent.text
        argument_texts = [_format_argument(argument) for argument in self.arguments[:12]]
        if self.action == "call":
            argument_texts += [f"{name}={_format_argument(argument)}" for name, argument in self.keywords.items()]
            return f"{parent_text}({', '.join(argument_texts)})"
        if self.action == "getitem":
            return f"{parent_text}[{argument_texts[0]}]"
        if self.action.startswith((".", "[")):
            return parent_text + self.action
        if self.action in ("iter", "as_data"):
            return parent_text
        return f"{self.action}({', '.join([parent_text, *argument_texts])})"


def _format_argument(argument: WireValue) -> str:
    value = deserialize_for_display(argument)
    return text if len(text := format_value(value)) <= 80 else describe_type(value)
