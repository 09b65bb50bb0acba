"""Parameters that several routes share.

Names travel in bodies and queries, never in a path, where ".." or "/" would mean something.
"""

from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Body, Depends, Request


async def _host(request: Request) -> Any:
    return request.app.state.host


if TYPE_CHECKING:
    from ommatid_host.serve import Host as Running
else:
    Running = Annotated[Any, Depends(_host)]

Text = Annotated[str, Body(embed=True, min_length=1, max_length=256)]
MAX_ID = 2**63 - 1

__all__ = ["MAX_ID", "Running", "Text"]
