# Differences that the comparison reports and that break no user, such as a pattern that was made looser.
# Each key is the reported line, and its value says why the change is safe.
"route PUT /api/agents/{name}/git takes.body.mode: default was working-branch, is None": &mode >-
  A first connection is still in working-branch mode. Connecting again kept every setting but this one, and so turned a
  reader into a writer.
"command agentkeep git connect takes.--mode: default was working-branch, is None": *mode
"python agentkeep.client.git.Git connect() takes.mode: default was working-branch, is None": *mode
"python agentkeep.client.admin.Credentials delete() gives: may now be Sequence": >-
  It returned nothing, so no program used its result.
