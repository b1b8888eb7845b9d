"""Operations that need this machine's files or CLIs, written once for every face."""
