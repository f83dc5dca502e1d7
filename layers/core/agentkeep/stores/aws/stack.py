"""What the command line asks of CloudFormation."""

from agentkeep.errors import BadConfig, NotFound
from agentkeep.stores.aws.clients import Clients, outages


def stack_login(stack_name: str, clients: Clients) -> tuple[str, str]:
    """The URL of a deployed stack, and the admin token that its deployment generated."""
    stack = None
    with outages("CloudFormation", "ValidationError"):
        [stack] = clients.cloudformation.describe_stacks(StackName=stack_name)["Stacks"]
    if stack is None:
        raise NotFound(
            f"There is no stack named {stack_name!r} in {clients.cloudformation.meta.region_name}. "
            "Check the name and the region, or run: sam deploy"
        )
    outputs = {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", ())}
    if not {"ApiUrl", "AdminTokenSecret"} <= outputs.keys():
        raise BadConfig(
            f"The stack {stack_name!r} ({stack['StackStatus']}) lacks the outputs ApiUrl and AdminTokenSecret. "
            "Wait for its deployment to finish, or name a stack made from agentkeep's template."
        )
    return outputs["ApiUrl"], clients.secret_string(outputs["AdminTokenSecret"])
