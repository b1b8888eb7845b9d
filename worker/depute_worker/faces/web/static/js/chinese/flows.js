// What workflows that come with depute say, in Simplified Chinese.

/** By `code`, with its `facts` as blanks. */
// prettier-ignore
export const FLOWS = {
  required_job: "任务 {job}（{title}）未成功：{why}",
  race_lost: "竞速的各个分支都没有成功。",
  flow_died: "它的进程已意外退出 {count} 次。请查看 {file}。",
  no_candidate: "没有一个候选方案的改动能通过原有的检查。请查看任务 {job}。",
  not_met: "未满足：{unmet}\n如需继续，请追问任务 {job}。",
  no_angle: "没有一个角度探查成功。请查看任务 {job}。",
  problems_remain: "仍有问题：\n{problems}\n如需继续，请追问任务 {job}。",
};

/** By workflow, the names of its phases and of its result's keys. */
export const FLOW_NAMES = {
  "best-of": { Candidates: "候选方案", winner: "胜出者", passed: "通过检查的", next: "下一步" },
  contract: {
    Contract: "约定",
    Work: "实施",
    Verify: "验收",
    contract: "约定",
    goal: "目标",
    acceptance: "验收标准",
    out_of_scope: "不在范围内",
    assumptions: "假设",
    steps: "步骤",
    answer: "回答",
    jobs: "任务",
  },
  "fan-out": { Split: "拆分", Explore: "探查", Synthesise: "汇总" },
  review: { Implement: "实现", Review: "审查", Fix: "修复", jobs: "任务", files: "文件", answer: "回答" },
};
