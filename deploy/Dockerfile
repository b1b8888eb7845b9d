# Most agent CLIs need Node.
ARG NODE=node:22-bookworm-slim
# Any image that is built on Debian 12, Ubuntu 24.04 or later, such as your project's own.
ARG BASE=${NODE}
FROM ${NODE} AS node
FROM ${BASE}
USER root
RUN --mount=from=node,source=/usr/local,target=/mnt/node \
    command -v npm || cp --archive /mnt/node/bin /mnt/node/lib /usr/local/

# What the agents need to build and test your project, such as "build-essential golang".
ARG APT_PACKAGES=""
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates curl git procps python3 python3-venv ripgrep tini ${APT_PACKAGES} \
    && rm -rf /var/lib/apt/lists/*

# A shell command that installs what Debian lacks, such as "npm install --global pnpm".
ARG TOOLCHAIN=""
RUN sh -ec "${TOOLCHAIN}"

# npm packages, each with an optional @version.
ARG AGENT_CLIS="@anthropic-ai/claude-code @openai/codex opencode-ai"
RUN if [ -n "${AGENT_CLIS}" ]; then npm install --global ${AGENT_CLIS} && npm cache clean --force; fi

# Only the command goes on PATH, so that an agent's `python3` is not depute's. The base's own may be too old.
COPY . /usr/src/depute
RUN /usr/bin/python3 -m venv /opt/depute \
    && /opt/depute/bin/pip install --no-cache-dir --constraint /usr/src/depute/constraints.txt /usr/src/depute \
    && ln -s /opt/depute/bin/depute /usr/local/bin/depute

# The ids are the host user's, and may be taken already. Some CLIs fail for an id with no name.
ARG USER_ID=1000
ARG GROUP_ID=1000
RUN for name in node ubuntu; do if id "$name" >/dev/null 2>&1; then userdel --remove "$name"; fi; done \
    && groupadd --non-unique --gid "${GROUP_ID}" depute \
    && useradd --non-unique --no-log-init --uid "${USER_ID}" --gid depute --create-home --shell /bin/bash depute \
    && install --directory --owner depute --group depute --mode 700 /data

USER depute
ENV HOME=/home/depute DEPUTE_HOME=/data LANG=C.UTF-8
WORKDIR /home/depute

# A monitor outlives the worker that started it, so something must reap it.
ENTRYPOINT ["tini", "--"]
# The supervisor, not a worker: when the first process ends, every agent in the container ends with it.
CMD ["depute", "up", "--foreground"]
