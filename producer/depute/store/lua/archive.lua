-- Redis's side of the archives. A job's `_archive` names the machine that has some of it, `_archived_through`
-- is the last event that is there, and `_fields` and `_patch` say that some fields and its patch are.

-- Scripts and filters read these of a job that has ended, so they stay however long they are.
local KEPT = {
  title = true, workspace = true, label = true, flow = true, batch = true, backlog = true, item = true,
  after = true, usage = true, size = true, landed_on = true, pull_request = true,
}
local SHORT_BYTES, EMPTY = 48, {['null'] = true, ['[]'] = true, ['{}'] = true, ['false'] = true, ['0'] = true}
local UNWEIGHED_EVENT_BYTES, ALL_WEIGHED = 1000, 'all'

local function set_task_words(id, words)
  local entry = entry_of(id)
  call('ZREM', K.SEARCH, entry)
  call('ZADD', K.SEARCH, field(id, 'number') or 0, string.match(entry, '^%Z*') .. '\0' .. words)
end

-- Jobs that ended before there were archives are weighed a few at a time, and their tasks' words entered.
-- Returns whether any may be left.
local function weigh_older(count)
  local reached = call('GET', K.WEIGHED) or '0'
  if reached == ALL_WEIGHED then return false end
  local ids = call('ZRANGEBYSCORE', K.JOBS, '(' .. reached, '+inf', 'LIMIT', 0, count)
  for _, id in ipairs(ids) do
    if field(id, 'id') and not (field(id, '_weight') or field(id, '_archive')) then
      call('HSETNX', K.JOB .. id, '_event_bytes', call('XLEN', K.EVENTS .. id) * UNWEIGHED_EVENT_BYTES)
      if not string.find(entry_of(id), '\0', 1, true) then set_task_words(id, string.lower(decoded(id, 'task') or '')) end
      if not unfinished(id) then weigh(id) end
    end
  end
  call('SET', K.WEIGHED, #ids == count and call('ZSCORE', K.JOBS, ids[count]) or ALL_WEIGHED)
  return true
end

-- Whatever else has got into a queue is failed as a job would be, but there is nothing to archive.
local function is_job(id) return field(id, 'id') and not string.find(id, '[\128-\255]') end

-- Past the limit, enough jobs to come well under it, so that each write to the disk serves many.
function op.to_archive(args)
  local weighing, ids = weigh_older(args.count), {}
  for _, keeper in ipairs({args.machine, ANY_MACHINE}) do
    local weight = tonumber(call('HGET', K.WEIGHTS, keeper) or 0)
    for _, id in ipairs(weight > args.limit and call('ZRANGE', K.UNARCHIVED .. keeper, 0, args.count - 1) or {}) do
      if weight <= args.limit * 0.9 then break end
      weight = weight - (field(id, '_weight') or 0)
      if is_job(id) then ids[#ids + 1] = id else unweigh(id) end
      if not field(id, '_weight') then call('ZREM', K.UNARCHIVED .. keeper, id) end
    end
  end
  return {weighing and 1 or 0, ids}
end

function op.search_entry(args) return {field(args.id, 'number') or 0, entry_of(args.id)} end

function op.bulky_fields(args)
  local names = {}
  for _, name in ipairs(call('HKEYS', K.JOB .. args.id)) do
    local is_bulky = call('HSTRLEN', K.JOB .. args.id, name) > SHORT_BYTES or EMPTY[field(args.id, name)]
    if is_bulky and not KEPT[name] and string.sub(name, 1, 1) ~= '_' then names[#names + 1] = name end
  end
  return names
end

-- The last event of an unfinished job stays, so that a follower's read returns and finds the gap.
local function drop_events(id, through)
  if call('EXISTS', K.EVENTS .. id) == 0 then return end
  call('HSET', K.JOB .. id, '_archived_through', through)
  call('HDEL', K.JOB .. id, '_event_bytes')
  call('XTRIM', K.EVENTS .. id, 'MINID', through)
  if not unfinished(id) and #call('XRANGE', K.EVENTS .. id, '(' .. through, '+', 'COUNT', 1) == 0 then
    call('DEL', K.EVENTS .. id)
  end
end

local function drop_parts(id, digests)
  for name, digest in pairs(digests) do
    if name ~= '_patch' then
      if redis.sha1hex(field(id, name) or '') == digest then call('HDEL', K.JOB .. id, name) end
    elseif redis.sha1hex(call('GET', K.PATCH .. id) or '') == digest then
      call('DEL', K.PATCH .. id)
      call('HSET', K.JOB .. id, '_patch', 1)
    end
  end
  release_files(id, '_files')
  set_task_words(id, '')
  call('HSET', K.JOB .. id, '_fields', 1)
  call('HDEL', K.JOB .. id, '_lane', '_rank')
  -- It is needed only to take the job out of that index, to which a job never returns.
  if call('HGET', K.LABELS, field(id, '_label') or '') ~= id then call('HDEL', K.JOB .. id, '_label') end
  -- A hash that has held a long value keeps its roomy form, unless it is made anew.
  local rest = call('HGETALL', K.JOB .. id)
  call('DEL', K.JOB .. id)
  call('HSET', K.JOB .. id, unpack(rest))
end

function op.archived(args)
  for _, copy in ipairs(args.copies) do
    local id = copy.id
    if field(id, 'id') and (field(id, '_archive') or args.machine) == args.machine then
      unweigh(id)
      call('HSET', K.JOB .. id, '_archive', args.machine)
      drop_events(id, copy.through)
      if copy.digests then drop_parts(id, copy.digests) end
      call('SADD', K.KEEPERS, args.machine)
    end
  end
end

function op.archive_keepers() return call('SMEMBERS', K.KEEPERS) end

-- Returns whether a worker of that machine has been asked.
function op.ask_archive(args)
  for _, worker in ipairs(call('HKEYS', K.WORKERS)) do
    if within(worker, args.machine .. '-') and alive(worker) then
      call('PUBLISH', K.ARCHIVE .. worker, args.request)
      return {worker, call('HGET', K.EPOCHS, worker)}
    end
  end
end

-- Whether the very process that was asked is still there.
function op.may_reply(args)
  return alive(args.worker) and not replaced(args)
end

-- Whether Redis has the job's patch, and else the machine whose archive has it.
function op.patch_place(args)
  return {call('EXISTS', K.PATCH .. args.id), field(args.id, '_patch') and field(args.id, '_archive')}
end
