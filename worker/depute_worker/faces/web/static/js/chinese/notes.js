// The notes that depute makes on a job, in Simplified Chinese: by `code`, with its `facts` as blanks.

// prettier-ignore
export const NOTES = {
  not_landed: "未合入。{why}",
  option_ignored: "--{option} 未生效：{backend} 不支持它。",
  new_conversation: "已带着交接说明开始新的对话：{why}。",
  could_not_resume: "CLI 无法继续上一个对话",
  outgrew_context: "上一个对话已超出模型的上下文",
  other_target: "与 {target} 的对话无法在这里继续",
  other_folder: "上一个对话绑定在另一个目录",
  exit_unseen: "CLI 给出了回答，但没有观察到它退出。",
  background_stopped: "它留在后台运行的命令已被停止。",
  did_not_exit: "CLI 回答后没有退出，已被停止。",
  sees_pending: "在工作树中运行，以便看到任务 {jobs} 的改动。",
  from_last_commit: "你的目录已离开分支 {branch}，因此从该分支的最新提交开始。",
  without_edits: "在独立检出中运行，不含任务 {jobs} 留在你目录中的改动。",
  in_first_checkout: "在你的文件的独立检出中运行，它的对话就始于那里。",
  left_unapplied: "未应用。{why}",
  before_editor: "任务 {job} 当时仍在编辑你的文件，因此从它开始之前的状态起步。",
  worktree_moved: "此对话的上一个工作树已移到 {folder}。",
  worktree_set_aside: "一个用过的工作树无法清空，现已移到 {folder}。",
  check_wrote: "已排除仅由检查写入的内容：{paths}。",
  kept_yours: "保留了你自己的 {paths}。如需任务的版本：depute apply {job} --path PATH",
  holds_own_files: "此目录包含 depute 自己的文件，所以不能直接在 {folders} 中添加、删除或替换任何内容，git 也只能读取。如需允许，请换一个不含这些文件的目录，或使用 --no-sandbox。",
  cooling: "已跳过 {target}：它正在冷却。",
};
