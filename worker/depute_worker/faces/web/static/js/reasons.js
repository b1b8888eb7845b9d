// Why a result deserves a second look, from the server's `kind` and `reason`.

import { t } from "./words.js";

export const cautionNames = () => ({
  no_changes: t("No changes in this turn"),
  check_changed: t("The check was changed"),
  repository_changed: t("The repository was changed"),
  blocked: t("Something was blocked"),
  work_dropped: t("Mending left out some of the work"),
  secret_written: t("A secret was written into a file"),
  partial_evidence: t("Some changes are not stored"),
});

export const notLandedNames = () => ({
  conflict: t("It conflicts with the branch"),
  check_failed: t("The check failed on the branch"),
  hook_failed: t("A git hook refused it"),
  job_failed: t("Its job did not succeed"),
  check_changed: t("The check was changed"),
  partial_evidence: t("Some changes are not stored"),
  work_dropped: t("Mending left out some of the work"),
  secret_written: t("A secret was written into a file"),
  side_work: t("It holds work that a commit cannot"),
  uncommitted_work: t("Your uncommitted work is in the way"),
  dependency: t("It builds on a result that has not landed"),
  busy: t("The branch is in use"),
  push_failed: t("The push or the pull request failed"),
  error: t("Git or another command failed"),
});
