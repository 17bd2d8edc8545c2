"""Opens a session in the image that is named, and prints what two commands in it give."""

import asyncio
import sys

from swerex.deployment.docker import DockerDeployment
from swerex.runtime.abstract import BashAction, CreateBashSessionRequest


async def main():
    deployment = DockerDeployment(image=sys.argv[1], pull="never")
    await deployment.start()
    try:
        await deployment.runtime.create_session(CreateBashSessionRequest(startup_timeout=30))
        await deployment.runtime.run_in_session(BashAction(command="half=21"))
        seen = await deployment.runtime.run_in_session(BashAction(command="echo $((2 * half))"))
        print("the session says", seen.output.strip())
    finally:
        await deployment.stop()


asyncio.run(main())
