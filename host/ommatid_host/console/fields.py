"""Parameters that several routes share.

Names travel in bodies and queries, never in a path, where ".." or "/" would mean something.
"""

from typing import Annotated

from fastapi import Body, Depends, Request

from ommatid_host.service.host import Host


async def _host(request: Request) -> Host:
    return request.app.state.host


Running = Annotated[Host, Depends(_host)]
Text = Annotated[str, Body(embed=True, min_length=1, max_length=256)]
MAX_ID = 2**63 - 1
