name: agentkeep run
description: Run a step with an AI agent's memory in a folder, and commit what it wrote to a git branch.
branding: { icon: git-branch, color: green }

inputs:
  run:
    description: The bash script to run. Its memory is in $AGENTKEEP_MEMORY_DIR.
    required: true
  agent:
    description: The agent's name.
    required: true
  workflow:
    description: A Markdown file whose frontmatter configures the memory.
  set:
    description: NAME=VALUE, one a line, to fill the expressions in that file.
  profile:
    description: standard or gh-aw.
  repo:
    description: The repository that holds the memory, as owner/name or a URL.
    default: ${{ github.repository }}
  mount-root:
    description: The folder under which memories are mounted.
  workspace:
    description: A folder to restore and keep as well. It needs `url`, since a runner's own disk vanishes.
  url:
    description: A deployed service. Without one, the service runs inside the step.
  token:
    description: The token for `url`.
  github-token:
    description: "Without `url`, the token that pushes the memory. It needs `contents: write`."
    default: ${{ github.token }}
  working-directory:
    description: Where the script starts.
    default: .
  python:
    description: The Python, 3.11 or later, that agentkeep is installed with.
    default: python3

# Inputs reach the scripts as variables and are never pasted into them, so no value can become a command.
runs:
  using: composite
  steps:
    - name: Install agentkeep
      shell: bash
      env:
        ACTION_PYTHON: ${{ inputs.python }}
      run: |
        home="$RUNNER_TEMP/agentkeep"
        if [[ ! -e "$home/bin/agentkeep" ]]; then
          if ! "$ACTION_PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "::error::agentkeep needs Python 3.11 or later. Add actions/setup-python, or set the input python."
            exit 2
          fi
          "$ACTION_PYTHON" -m venv "$home/venv"
          "$home/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps \
            --requirement "$GITHUB_ACTION_PATH/requirements/run.txt" "$GITHUB_ACTION_PATH"
          mkdir -p "$home/bin"
          ln -s "$home/venv/bin/agentkeep" "$home/bin/agentkeep"
        fi

    - name: Run with memory
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_RUN: ${{ inputs.run }}
        ACTION_AGENT: ${{ inputs.agent }}
        ACTION_WORKFLOW: ${{ inputs.workflow }}
        ACTION_SET: ${{ inputs.set }}
        ACTION_PROFILE: ${{ inputs.profile }}
        ACTION_REPO: ${{ inputs.repo }}
        ACTION_MOUNT_ROOT: ${{ inputs.mount-root }}
        ACTION_WORKSPACE: ${{ inputs.workspace }}
        ACTION_URL: ${{ inputs.url }}
        ACTION_TOKEN: ${{ inputs.token }}
        ACTION_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        [[ -n "$ACTION_RUN" && -n "$ACTION_AGENT" ]] || refuse "Give the inputs run and agent."

        arguments=("--agent=$ACTION_AGENT")
        [[ -z "$ACTION_WORKFLOW" ]] || arguments+=("$ACTION_WORKFLOW")
        [[ -z "$ACTION_PROFILE" ]] || arguments+=("--profile=$ACTION_PROFILE")
        [[ -z "$ACTION_REPO" ]] || arguments+=("--repo=$ACTION_REPO")
        [[ -z "$ACTION_MOUNT_ROOT" ]] || arguments+=("--mount-root=$ACTION_MOUNT_ROOT")
        [[ -z "$ACTION_WORKSPACE" ]] || arguments+=("--workspace=$ACTION_WORKSPACE")
        while read -r pair; do
          [[ -z "$pair" ]] || arguments+=("--set=$pair")
        done <<< "$ACTION_SET"

        # The script gets the GITHUB_TOKEN that the step was given, if any, and not the one that pushes the memory.
        export ACTION_OWN_TOKEN="${GITHUB_TOKEN:-}"
        # shellcheck disable=SC2016 # expanded by the inner shell, which keeps the token off the command line
        script='
          if [[ -n "$ACTION_OWN_TOKEN" ]]; then export GITHUB_TOKEN="$ACTION_OWN_TOKEN"; else unset GITHUB_TOKEN; fi
          unset ACTION_OWN_TOKEN
          exec bash -eo pipefail -c "$ACTION_RUN"'

        export AGENTKEEP_URL="${ACTION_URL:-${AGENTKEEP_URL:-}}" AGENTKEEP_TOKEN="${ACTION_TOKEN:-${AGENTKEEP_TOKEN:-}}"
        if [[ -z "$AGENTKEEP_URL" ]]; then
          [[ -z "$ACTION_TOKEN" ]] || refuse "The input token is set and url is empty. Give both, or neither."
          [[ -z "$ACTION_WORKSPACE" ]] || refuse "The workspace would vanish with the runner. Give url and token."
          export GITHUB_TOKEN="$ACTION_GITHUB_TOKEN"
          export AGENTKEEP_GITHUB_URL="$GITHUB_SERVER_URL" AGENTKEEP_GITHUB_API_URL="$GITHUB_API_URL"
          export AGENTKEEP_HOME="${AGENTKEEP_HOME:-$RUNNER_TEMP/agentkeep/home}"
        fi
        unset ACTION_TOKEN ACTION_GITHUB_TOKEN

        export PATH="$RUNNER_TEMP/agentkeep/bin:$PATH"
        exec agentkeep run "${arguments[@]}" -- bash -c "$script"
