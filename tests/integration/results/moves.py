"""What several of these tests have an agent or the user do."""

import json

#: For an agent's script: an edit tool that says what it replaces, as real ones do.
EDIT = """
def edit(path, old, new):
    call = tool_start('Edit', file_path=os.path.abspath(path), old_string=old, new_string=new)
    text = open(path).read()
    open(path, 'w').write(text.replace(old, new))
    tool_end(call)
"""


def pending(stack, *options):
    return [job["id"] for job in json.loads(stack.cli("list", "--pending", "--json", *options).stdout)]
