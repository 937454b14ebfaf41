"""What the core must know of LlamaIndex's results."""

from collections.abc import Callable
from typing import Any

from llama_index.core.base.llms.types import TextBlock
from llama_index.core.base.response.schema import Response
from llama_index.core.schema import BaseNode, NodeWithScore
from llama_index.core.tools import ToolOutput

from tipstaff.integration import register_shape


def stable_part(result: Any) -> Any:
    """What the model reads. Nodes get a new id each time that they are made, which would hide a loop."""
    if isinstance(result, ToolOutput):
        return [block.text if isinstance(block, TextBlock) else block for block in result.blocks]
    if isinstance(result, BaseNode | NodeWithScore):
        return result.get_content()
    if isinstance(result, Response):
        return result.response
    if isinstance(result, list) and result and isinstance(result[0], BaseNode | NodeWithScore):
        return list(map(stable_part, result))
    return result


def data_part(result: Any) -> Any:
    """What `remember` may keep. A `ToolOutput` holds a mapping as Python prints it, which is no JSON."""
    if isinstance(result, ToolOutput) and (result.is_error or result.content == str(result.raw_output)):
        return None if result.is_error else stable_part(result.raw_output)
    return stable_part(result)


def _rebuild(output: ToolOutput, visit: Callable[[Any], Any]) -> ToolOutput:
    parts = [output.raw_input, output.raw_output, output.exception, *output.blocks]
    rebuilt = list(map(visit, parts))
    if all(new is old for new, old in zip(rebuilt, parts, strict=True)):
        return output
    raw_input, raw_output, exception, *blocks = rebuilt
    return ToolOutput(
        tool_name=output.tool_name,
        blocks=[TextBlock(text=block) if isinstance(block, str) else block for block in blocks],
        raw_input=raw_input,
        raw_output=raw_output,
        is_error=output.is_error,
        exception=exception if isinstance(exception, Exception) else None,
    )


register_shape(ToolOutput, _rebuild)
