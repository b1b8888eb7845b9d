-- What the operations share: jobs' places in the queue, their holds, and their end.
-- `K` is the table of keys.py, `op` the table of operations, and each operation runs atomically.

local call = redis.call
local ALERTS_BYTES = 2 * 1048576
-- What Redis itself spends on an entry of a stream, and on the keys of a job.
local ENTRY_BYTES, JOB_BYTES = 100, 2000

-- The operations that change what a dashboard shows, and what each announces. A listener's next read comes
-- after the whole script.
local NEWS = {
  submit = 'job', tell = 'job', give_up = 'job', move = 'job', annotate = 'job', discard = 'job', remove = 'job',
  remove_conversations = 'job', clear_cooldowns = 'job', pause = 'job', join = 'job', save = 'progress',
}

local function field(id, name) return call('HGET', K.JOB .. id, name) end

local function decoded(id, name)
  local ok, value = pcall(cjson.decode, field(id, name) or 'null')
  if ok and value ~= cjson.null then return value end
  return nil
end

local function set_fields(id, fields)
  local flat = {}
  for name, value in pairs(fields) do flat[#flat + 1] = name; flat[#flat + 1] = value end
  if #flat > 0 then call('HSET', K.JOB .. id, unpack(flat)) end
end

local function unfinished(id)
  local state = decoded(id, 'state')
  return state == 'queued' or state == 'running'
end

-- As search.py describes it.
local function entry_of(id)
  local number = field(id, 'number') or 0
  return call('ZRANGEBYSCORE', K.SEARCH, number, number)[1] or id
end

local function set_state(id, state)
  local number = field(id, 'number') or 0
  call('ZREM', K.STATE .. tostring(decoded(id, 'state')), id)
  call('ZADD', K.STATE .. state, number, id)
  call('HSET', K.JOB .. id, 'state', cjson.encode(state))
end

local function add_alert(id, json)
  call('XADD', K.ALERTS, '*', 'event', json, 'machine', decoded(id, 'machine') or '')
  local weight = call('HINCRBY', K.WEIGHTS, K.ALERTS, #json + ENTRY_BYTES)
  while weight > ALERTS_BYTES do
    local oldest = call('XRANGE', K.ALERTS, '-', '+', 'COUNT', 1)[1]
    if not oldest then return call('HDEL', K.WEIGHTS, K.ALERTS) end
    call('XDEL', K.ALERTS, oldest[1])
    weight = call('HINCRBY', K.WEIGHTS, K.ALERTS, -#oldest[2][2] - ENTRY_BYTES)
  end
end

local function add_events(id, events)
  local bytes = 0
  for _, event in ipairs(events) do
    call('XADD', K.EVENTS .. id, '*', 'event', event.json)
    bytes = bytes + #event.json + ENTRY_BYTES
    if event.alert then add_alert(id, event.json) end
  end
  if bytes > 0 then call('HINCRBY', K.JOB .. id, '_event_bytes', bytes) end
end

-- A patch is not text, so it comes beside the JSON of the arguments.
local function set_patch(id)
  if ARGV[3] ~= '' then call('SET', K.PATCH .. id, ARGV[3]) else call('DEL', K.PATCH .. id) end
  call('HDEL', K.JOB .. id, '_patch')
end

local function ring() call('PUBLISH', K.DOORBELL, '') end

-- Lanes ------------------------------------------------------------------------------------------------

local function rank_lane(lane)
  local first = call('ZRANGE', K.LANE .. lane, 0, 0, 'WITHSCORES')
  if first[1] then
    call('ZADD', K.LANES, first[2], lane)
  else
    call('ZREM', K.LANES, lane)
    call('HDEL', K.BLOCKED, lane)
  end
end

-- A job that is scheduled sleeps among the parked ones instead, whatever else has made it ready.
local function join_lane(id)
  local lane, at = unpack(call('HMGET', K.JOB .. id, '_lane', '_at'))
  if at then return call('ZADD', K.PARKED .. tostring(decoded(id, 'queue')), at, id) end
  call('ZADD', K.LANE .. lane, field(id, '_rank'), id)
  rank_lane(lane)
end

-- The lanes that waited for the job's holds, or for its place in the queue, get another look.
local function unshelve(id)
  for _, lane in ipairs(call('SMEMBERS', K.SHELF .. id)) do
    call('HDEL', K.BLOCKED, lane)
    rank_lane(lane)
  end
  return call('DEL', K.SHELF .. id) == 1
end

local function leave_queue(id, lane)
  call('ZREM', K.ORDER, id)
  call('ZREM', K.PARKED .. tostring(decoded(id, 'queue')), id)
  call('DEL', K.AWAITS .. id)
  lane = lane or field(id, '_lane')
  if lane and call('ZREM', K.LANE .. lane, id) == 1 then rank_lane(lane) end
  if unshelve(id) then ring() end
end

local function unpark(id)
  if call('ZREM', K.PARKED .. tostring(decoded(id, 'queue')), id) == 1 then
    call('HDEL', K.JOB .. id, 'parked_until', 'waiting')
    if field(id, '_lane') then join_lane(id) end
  end
end

-- Holds ------------------------------------------------------------------------------------------------
-- A need is a path that ends in a slash. Two clash when one lies within the other.

local function within(need, other) return string.sub(need, 1, #other) == other end

local function holds()
  local flat, list = call('HGETALL', K.HOLDS), {}
  for i = 1, #flat, 2 do list[#list + 1] = {need = flat[i], job = flat[i + 1]} end
  return list
end

-- The first of `needs` that another job has taken: its index, and that job's claim.
local function clash(id, needs, taken)
  for index, need in ipairs(needs) do
    for _, claim in ipairs(taken) do
      if claim.job ~= id and (within(need, claim.need) or within(claim.need, need)) then
        return index, claim
      end
    end
  end
end

-- Make `needs` all that the job holds.
local function set_holds(id, needs)
  local wanted, dropped = {}, false
  for _, need in ipairs(needs) do wanted[need] = true end
  for _, hold in ipairs(holds()) do
    if hold.job == id and wanted[hold.need] then
      wanted[hold.need] = nil
    elseif hold.job == id then
      call('HDEL', K.HOLDS, hold.need)
      dropped = true
    end
  end
  for need in pairs(wanted) do call('HSET', K.HOLDS, need, id) end
  if dropped then
    unshelve(id)
    ring()
  end
end

-- Weights ----------------------------------------------------------------------------------------------
-- An ended job's weight is the memory that archiving it would free. Its keeper is the machine to do that.

local ANY_MACHINE = 'any'

local function keeper_of(id)
  return field(id, '_archive') or decoded(id, 'started_at') and decoded(id, 'machine') or ANY_MACHINE
end

local function unweigh(id)
  local weight = field(id, '_weight')
  if not weight then return end
  call('HINCRBY', K.WEIGHTS, keeper_of(id), -weight)
  call('ZREM', K.UNARCHIVED .. keeper_of(id), id)
  call('HDEL', K.JOB .. id, '_weight')
end

local function weigh(id)
  unweigh(id)
  local weight = JOB_BYTES + #entry_of(id) + call('STRLEN', K.PATCH .. id) + (field(id, '_event_bytes') or 0)
  for _, name in ipairs(call('HKEYS', K.JOB .. id)) do weight = weight + call('HSTRLEN', K.JOB .. id, name) end
  for _, digest in ipairs(decoded(id, '_files') or {}) do  -- The jobs that share a file share its weight.
    local sharers = call('HGET', K.FILE .. digest, 'jobs') or 1
    weight = weight + math.ceil(call('HSTRLEN', K.FILE .. digest, 'data') / sharers)
  end
  call('HSET', K.JOB .. id, '_weight', weight)
  call('HINCRBY', K.WEIGHTS, keeper_of(id), weight)
  call('ZADD', K.UNARCHIVED .. keeper_of(id), field(id, 'number') or 0, id)
end

-- The end ----------------------------------------------------------------------------------------------

local function await(id, other)
  call('SADD', K.AWAITS .. id, other)
  call('SADD', K.DEPENDENTS .. other, id)
end

-- A conversation takes one turn at a time, in order, even if the turn just before this one was cancelled.
local function await_earlier_turn(id)
  local thread = K.THREAD .. tostring(decoded(id, 'conversation'))
  for _, turn in ipairs(call('ZREVRANGEBYSCORE', thread, '(' .. field(id, 'number'), '-inf')) do
    if unfinished(turn) then
      await(id, turn)
      return true
    end
  end
  return false
end

-- One failed dependency is enough to let a worker fail the job; it need not wait for the rest.
local function wake_if_ready(id, ended)
  local doomed = decoded(ended, 'state') ~= 'succeeded' and string.find(field(id, 'after') or '', ended, 1, true)
  if doomed then
    call('DEL', K.AWAITS .. id)
  elseif call('EXISTS', K.AWAITS .. id) == 1 or await_earlier_turn(id) then
    return
  end
  join_lane(id)
end

-- A result is listed once, under the last of its pending turns.
local function index_pending(id)
  local listed = false
  for _, turn in ipairs(call('ZREVRANGE', K.THREAD .. tostring(decoded(id, 'conversation')), 0, -1)) do
    if not listed and decoded(turn, 'review') == 'pending' then
      listed = call('ZADD', K.PENDING, field(turn, 'number'), turn)
    else
      call('ZREM', K.PENDING, turn)
    end
  end
end

-- Here, since a job can end with no worker: cancelled while parked, or given up.
local function set_review(id)
  local unmeasured = decoded(id, 'checkout') and field(id, 'attempts') and (field(id, 'changes') or 'null') == 'null'
  local review = unmeasured and 'pending' or decoded(id, 'review_due')
    or decoded(decoded(id, 'reviewed_with') or id, 'review')
  if review then
    call('HSET', K.JOB .. id, 'review', cjson.encode(review))
    index_pending(id)
  end
end

-- Noted here, since a job that is parked or given up ends without a worker.
local function note_leftovers(id)
  -- What a job has changed in the rest of its `repository` is not among its `changes`.
  local has_changes = string.sub(field(id, 'changes') or '', 1, 2) == '[{'
  local edited = (has_changes or decoded(id, 'repository')) and not decoded(id, 'checkout')
  local last_behind = edited and call('ZREVRANGE', K.STATE .. 'queued', 0, 0, 'WITHSCORES')[2]
  if last_behind then call('HSET', K.LEFTOVERS, id, last_behind) end
end

-- `list` is the job's field that names them.
local function release_files(id, list)
  for _, digest in ipairs(decoded(id, list) or {}) do
    if call('HINCRBY', K.FILE .. digest, 'jobs', -1) <= 0 then call('UNLINK', K.FILE .. digest) end
  end
  call('HDEL', K.JOB .. id, list)
end

local function finish(id, ending)
  leave_queue(id)
  release_files(id, '_pieces')
  set_holds(id, {})
  set_state(id, ending.state)
  call('HDEL', K.JOB .. id, 'waiting', 'stalled', 'parked_until', 'questions')
  set_fields(id, ending.fields)
  set_review(id)
  if ending.state ~= 'succeeded' then note_leftovers(id) end
  add_events(id, ending.events)
  weigh(id)
  for _, dependent in ipairs(call('SMEMBERS', K.DEPENDENTS .. id)) do
    if call('SREM', K.AWAITS .. dependent, id) == 1 then wake_if_ready(dependent, id) end
  end
  call('DEL', K.DEPENDENTS .. id)
  ring()
end

local function now_seconds() return tonumber(call('TIME')[1]) end

local function alive(worker)
  local deadline = call('HGET', K.DEADLINES, worker)
  return call('PUBSUB', 'NUMSUB', K.LINE .. worker)[2] > 0 and (not deadline or tonumber(deadline) > now_seconds())
end

-- An apply or a revert holds a workspace for as long as it listens on its line, so a killed one lets go.
local ACTION = 'action-'

-- Returns whether a live one is left.
local function drop_dead_actions()
  local any = false
  for _, hold in ipairs(holds()) do
    if within(hold.job, ACTION) then
      if alive(hold.job) then any = true else set_holds(hold.job, {}) end
    end
  end
  return any
end
