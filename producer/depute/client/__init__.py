"""Every operation on jobs. The CLI, the MCP server, the HTTP API and workflows are faces over this."""

from depute.client.backlogs import Backlogs
from depute.client.reviewing import Reviewing


class Client(Backlogs, Reviewing):
    """Safe to share between threads. Wherever a job id is taken, a unique prefix will do."""
