-- What producers do with jobs that are stored. Each operation may be sent twice, when a reply is lost, and acts once.

-- Such a job may have conflict markers in its result, which only a worker can put back as it was.
local function is_laid_for_mending(id)
  local mending = decoded(id, 'mending')
  return mending and type(mending.laid) == 'table'
end

-- Hand a message to an unfinished job. A cancel ends any other queued job here and now.
function op.tell(args)
  local id, state = args.id, decoded(args.id, 'state')
  local messages = field(id, 'messages') or '[]'
  if string.find(messages, args.message_id, 1, true) then return 1 end
  if not unfinished(id) or decoded(id, 'closing') then return 0 end
  local comma = messages == '[]' and '' or ','
  call('HSET', K.JOB .. id, 'messages', string.sub(messages, 1, -2) .. comma .. args.message .. ']')
  call('HINCRBY', K.JOB .. id, '_told', 1)
  add_events(id, args.events)
  if state == 'running' then
    call('PUBLISH', K.LINE .. tostring(decoded(id, 'worker')), '')
  elseif args.ending and not is_laid_for_mending(id) then
    finish(id, args.ending)
  else
    if not field(id, 'started_at') then set_fields(id, args.before_start) end
    unpark(id)
    ring()
  end
  return 1
end

-- The slot keeps the job, so that a worker which does return stops what is left of it.
function op.give_up(args)
  if decoded(args.id, 'state') ~= 'running' or alive(decoded(args.id, 'worker')) then return 0 end
  finish(args.id, args.ending)
  return 1
end

function op.move(args)
  local id = args.id
  if decoded(id, 'state') ~= 'queued' then return 0 end
  local rank = call('INCR', K.COUNTER)
  if args.priority then
    rank = rank - args.priority * PRIORITY_STEP
    call('HSET', K.JOB .. id, 'priority', args.priority)
  else
    local edge = args.to == 'front' and 0 or -1
    rank = call('ZRANGE', K.ORDER, edge, edge, 'WITHSCORES')[2] + (args.to == 'front' and -1 or 1)
  end
  call('HSET', K.JOB .. id, '_rank', rank)
  call('ZADD', K.ORDER, rank, id)
  if call('ZSCORE', K.LANE .. field(id, '_lane'), id) then join_lane(id) end
  unshelve(id)
  ring()
  return 1
end

function op.pause(args)
  if args.paused then call('SET', K.PAUSED, 1) else call('DEL', K.PAUSED); ring() end
end

-- Those that still have a reason to wait park again.
local function wake_parked()
  for _, id in ipairs(call('ZRANGE', K.ORDER, 0, -1)) do unpark(id) end
  ring()
end

function op.clear_cooldowns()
  call('DEL', K.COOLDOWNS)
  wake_parked()
end

-- Returns whether the job is the one to tell people of an outage. Another takes over once that one has ended.
function op.speak_for(args)
  local speaker = call('HGET', K.SPEAKERS, args.outage)
  if speaker and speaker ~= args.id and unfinished(speaker) then return 0 end
  call('HSET', K.SPEAKERS, args.outage, args.id)
  return 1
end

function op.warm(args)
  if call('HDEL', K.COOLDOWNS, args.name) == 1 then wake_parked() end
end

-- Set fields of a job that still exists. Returns whether any of them changed.
function op.annotate(args)
  local changed = 0
  for name, value in pairs(args.fields) do
    if field(args.id, 'id') and field(args.id, name) ~= value then
      call('HSET', K.JOB .. args.id, name, value)
      changed = 1
    end
  end
  if args.fields.review then index_pending(args.id) end
  if changed == 1 and not unfinished(args.id) then weigh(args.id) end
  return changed
end

function op.replace_patch(args)
  if not field(args.id, 'id') then return end
  set_patch(args.id)
  weigh(args.id)
end

-- Returns whoever is in the way.
function op.hold(args)
  drop_dead_actions()
  local _, hold = clash(args.action, args.needs, holds())
  if hold then return hold.job end
  set_holds(args.action, args.needs)
end

-- By the job or, as `Jobs.standing_in` has it, by a follow-up.
local function work_is_done(id)
  local thread = K.THREAD .. tostring(decoded(id, 'conversation'))
  for _, turn in ipairs({id, unpack(call('ZRANGEBYSCORE', thread, field(id, 'number') or 0, '+inf'))}) do
    local mode, review = decoded(turn, 'mode'), decoded(turn, 'review')
    local counts = turn == id or (mode ~= 'ask' and mode ~= 'plan')
    if (counts and decoded(turn, 'state') == 'succeeded') or review == 'applied' or review == 'landed' then return true end
  end
end

-- Work that was done stays known after its job has gone. Other work can no longer be retried, so it is new.
local function release_item(id)
  local index, key = K.ITEMS .. tostring(decoded(id, 'workspace')), decoded(id, 'item')
  if key and call('HGET', index, key) == id and not work_is_done(id) then call('HDEL', index, key) end
end

-- Returns the ids that are gone.
function op.remove(args)
  local gone = {}
  for _, id in ipairs(args.ids) do
    if not unfinished(id) then
      gone[#gone + 1] = id
      unweigh(id)
      for index, entry in pairs({[K.KEYS] = field(id, '_key'), [K.LABELS] = field(id, '_label')}) do
        if entry and call('HGET', index, entry) == id then call('HDEL', index, entry) end
      end
      local state, thread = tostring(decoded(id, 'state')), tostring(decoded(id, 'conversation'))
      for _, index in ipairs({K.IDS, K.JOBS, K.UNSEEN, K.PENDING, K.STATE .. state, K.THREAD .. thread}) do
        call('ZREM', index, id)
      end
      if decoded(id, 'batch') then call('ZREM', K.BATCH .. decoded(id, 'batch'), id) end
      local number = field(id, 'number') or 0
      call('ZREMRANGEBYSCORE', K.SEARCH, number, number)
      release_files(id, '_files')
      release_item(id)
      call('UNLINK', K.JOB .. id, K.EVENTS .. id, K.PATCH .. id)
    end
  end
  return gone
end

-- Each conversation goes only if it still has just these turns. Returns the ids that are gone.
function op.remove_conversations(args)
  local gone = {}
  for _, ids in ipairs(args.conversations) do
    local turns = call('ZCARD', K.THREAD .. tostring(decoded(ids[1], 'conversation')))
    if turns <= #ids then
      op.remove({ids = ids})
      for _, id in ipairs(ids) do gone[#gone + 1] = id end
    end
  end
  return gone
end

-- Reads ------------------------------------------------------------------------------------------------

-- Each job as one JSON object, without the scripts' own fields and those in `args.without`; the machine
-- whose archive has more fields; and whether it has ended.
function op.read(args)
  local records = {}
  for index, id in ipairs(args.ids) do
    local parts = {}
    for _, name in ipairs(call('HKEYS', K.JOB .. id)) do
      if string.sub(name, 1, 1) ~= '_' and not args.without[name] then
        parts[#parts + 1] = '"' .. name .. '":' .. field(id, name)
      end
    end
    local record = #parts > 0 and '{' .. table.concat(parts, ',') .. '}'
    records[index] = {record, field(id, '_fields') and field(id, '_archive'), not unfinished(id)}
  end
  return records
end

function op.made_from(args)
  local ids = {}
  for index, item in ipairs(args.items) do ids[index] = call('HGET', K.ITEMS .. item[1], item[2]) or '' end
  return ids
end

function op.ended(args)
  local flags = {}
  for index, id in ipairs(args.ids) do flags[index] = field(id, 'state') and (unfinished(id) and 0 or 1) end
  return flags
end

-- The jobs that failed with edits in place while job `args.number` was queued. Others are forgotten once
-- every job that was behind them has ended.
function op.leftovers(args)
  local flat, found = call('HGETALL', K.LEFTOVERS), {}
  for i = 1, #flat, 2 do
    local id, last_behind = flat[i], flat[i + 1]
    if args.number <= tonumber(last_behind) then
      found[#found + 1] = id
    elseif call('ZCOUNT', K.STATE .. 'queued', '-inf', last_behind)
        + call('ZCOUNT', K.STATE .. 'running', '-inf', last_behind) == 0 then
      call('HDEL', K.LEFTOVERS, id)
    end
  end
  return found
end

-- One stretch of an index, newest first: `args.fields` of each job whose workspace is `at` or `below` a
-- folder, the number below which to go on, and when the stretch's oldest job was submitted.
function op.glance(args)
  local page = call('ZREVRANGEBYSCORE', args.index, '(' .. args.before, '-inf', 'LIMIT', 0, args.stretch)
  local records = {}
  for _, id in ipairs(page) do
    local workspace = field(id, 'workspace') or ''
    if args.at[workspace] or string.sub(workspace, 1, #args.below) == args.below then
      local parts = {}
      for index, value in ipairs(call('HMGET', K.JOB .. id, unpack(args.fields))) do
        if value then parts[#parts + 1] = '"' .. args.fields[index] .. '":' .. value end
      end
      records[#records + 1] = '{' .. table.concat(parts, ',') .. '}'
      if #records == args.limit then break end
    end
  end
  local oldest = #page == args.stretch and page[#page]
  return {records, oldest and call('ZSCORE', args.index, oldest), oldest and field(oldest, 'created_at')}
end

-- The places in the order, ascending, of a queue's jobs that are scheduled or parked.
local function sleeping_places(queue)
  local places = {}
  for _, id in ipairs(call('ZRANGE', K.PARKED .. queue, 0, -1)) do
    places[#places + 1] = call('ZRANK', K.ORDER, id) or nil
  end
  table.sort(places)
  return places
end

local function count_below(ascending, limit)
  local low, high = 0, #ascending
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if ascending[middle] < limit then low = middle else high = middle - 1 end
  end
  return low
end

-- Those that sleep are passed, so they do not count. `sleeping` remembers each queue's.
local function awake_ahead(id, sleeping)
  local place, queue = call('ZRANK', K.ORDER, id) or 0, tostring(decoded(id, 'queue'))
  if place == 0 or call('ZSCORE', K.PARKED .. queue, id) then return place end
  sleeping[queue] = sleeping[queue] or sleeping_places(queue)
  return place - count_below(sleeping[queue], place)
end

-- What stands in each queued job's way.
function op.obstacles(args)
  local all, sleeping = {}, {}
  for index, id in ipairs(args.ids) do
    local blocked = call('HGET', K.BLOCKED, field(id, '_lane') or '')
    all[index] = {call('SMEMBERS', K.AWAITS .. id), blocked, awake_ahead(id, sleeping)}
  end
  return {call('EXISTS', K.PAUSED), all}
end

function op.workers()
  local flat, all = call('HGETALL', K.WORKERS), {}
  for i = 1, #flat, 2 do
    local id = call('HGET', K.SLOTS, flat[i])
    all[#all + 1] = {flat[i + 1], id and unfinished(id) and id, alive(flat[i]) and 1 or 0}
  end
  return all
end
