// The server's commonest sentences, in Simplified Chinese.

export const CHINESE_PATTERNS = [
  [/^The server does not answer\.$/, "服务器没有响应。"],
  [/^This link has been used.*/, "此链接已使用或已过期。运行 depute token --link 可获得新链接。"],
  [/^There is no job (\S+)\. .*/, "找不到任务 $1。"],
  [/^Waiting for `depute resume`.*/, "队列已暂停，等待继续"],
  [/^Waiting for its turn: (\d+) queued ahead$/, "排队中，前面还有 $1 个"],
  [/^Waiting for a free worker: it is next$/, "等待空闲的工作进程，下一个就是它"],
  [/^Waiting for a worker: none serves its queue\. Start one with (.*)/, "没有可用的工作进程，请运行 $1"],
  [/^Waiting for job (.*) to end$/, "等待任务 $1 结束"],
  [/^Waiting for the workspace .*, where job (\w+) goes first$/, "等待任务 $1 让出工作区"],
  [/^Waiting for the check: (.*)/, "正在检查：$1"],
  [/^(\S+) has been silent for (.*?)\. Its last action: (.*)\.$/s, "$1 已静默 $2。最后的动作：$3"],
  [/^(\S+) has been silent for (.*?)\. .*/s, "$1 已静默 $2。"],
  [/^(\S+): .*\. Trying (\S+)\.$/, "从 $1 转到 $2"],
  [/^(\S+) asks: (.*)/s, "$1 询问：$2"],
  [/^Steered: /, "调整方向："],
  [/^Next turn: /, "下一轮："],
  [/^Approve: /, "批准："],
  [/^Deny: /, "拒绝："],
  [/^Answer: /, "回答："],
];
