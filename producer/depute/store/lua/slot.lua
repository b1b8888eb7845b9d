-- What a worker does. A job stays in the worker's slot until it goes back to the queue, or
-- until it has ended and Dramatiq has acknowledged its message.

local LANES_A_PAGE, USAGE_SECONDS = 50, 400 * 86400
-- How often a worker that leaves a queue to others looks whether they are still there.
local OTHERS_LOOK_SECONDS = 10
-- Past this, an unfinished job's timeline is due for the archive.
local TIMELINE_BYTES = 256 * 1024

local function replaced(args) return call('HGET', K.EPOCHS, args.worker) ~= args.epoch end

function op.join(args)
  call('SET', K.FORMAT, FORMAT_VERSION)
  call('HSET', K.EPOCHS, args.worker, args.epoch)
  call('HSET', K.WORKERS, args.worker, args.description)
  call('HDEL', K.DEADLINES, args.worker)
end

function op.beat(args)
  if not replaced(args) then call('HSET', K.DEADLINES, args.worker, now_seconds() + args.seconds) end
end

local function take(id, worker)
  call('HSET', K.SLOTS, worker, id)
  call('HSET', K.JOB .. id, 'worker', cjson.encode(worker))
  return id
end

-- The job of this worker's last life, or of a dead worker of its home.
local function inherited(args)
  local id = call('HGET', K.SLOTS, args.worker)
  if id then return id end
  for _, orphan in ipairs(args.orphans) do
    id = call('HGET', K.SLOTS, orphan)
    if id then
      call('HDEL', K.SLOTS, orphan)
      return take(id, args.worker)
    end
  end
end

local function note_blocked(lane, claim)
  local reason = cjson.encode({claim.job, claim.need})
  if call('HGET', K.BLOCKED, lane) ~= reason then call('HSET', K.BLOCKED, lane, reason) end
end

-- The first job that is free to start.
-- A blocked job reserves what it waits for, so later jobs cannot starve it. One that holds something already
-- ignores reservations, or two could wait for each other. A lane with nothing worth reserving is shelved:
-- the hold in its way covers it, an older job of its queue needs all of its folder, or an older lane waits for
-- that same hold.
local function first_free(serves)
  local held, taken, awaited, offset = holds(), holds(), {}, 0
  repeat
    local page = call('ZRANGE', K.LANES, offset, offset + LANES_A_PAGE - 1)
    for _, lane in ipairs(page) do
      local spec, id = cjson.decode(lane), call('ZRANGE', K.LANE .. lane, 0, 0)[1]
      local stays = id ~= nil
      if id and serves[spec.queue] then
        local index, claim = clash(id, spec.needs, spec.holder and held or taken)
        if not index then return id, lane, spec.needs end
        note_blocked(lane, claim)
        local covered = index == 1 and within(spec.needs[1], claim.need)
        local lasts = not claim.reserved or claim.first_need_in == spec.queue
        if (covered and lasts) or (not claim.reserved and index > 1 and awaited[claim.need]) then
          call('SADD', K.SHELF .. claim.job, lane)
          stays = false
        elseif not covered then
          awaited[claim.need] = true
          for i = 1, index do
            local queue = i == 1 and spec.queue
            taken[#taken + 1] = {need = spec.needs[i], job = id, reserved = true, first_need_in = queue}
          end
        end
      end
      if stays then offset = offset + 1 else call('ZREM', K.LANES, lane) end
    end
  until #page < LANES_A_PAGE
end

-- The machines on which a job is parked for a provider that has not answered since.
local function refused_machines()
  local machines = {}
  for _, json in ipairs(call('HVALS', K.COOLDOWNS)) do
    local cooldown = cjson.decode(json)
    local id = tostring(cooldown.job)
    if not cooldown.answered and unfinished(id) and decoded(id, 'parked_since') then
      machines[cooldown.machine] = true
    end
  end
  return machines
end

-- A job stays on the machine that parks it. So such a machine leaves a queue to others that can get on with it.
local function queues_left_to_others(worker)
  local refused, queues = refused_machines(), {}
  if not refused[cjson.decode(call('HGET', K.WORKERS, worker)).machine] then return queues end
  for _, json in ipairs(call('HVALS', K.WORKERS)) do
    local other = cjson.decode(json)
    if not refused[other.machine] and alive(other.name) then
      for _, queue in ipairs(other.queues) do queues[queue] = true end
    end
  end
  return queues
end

local function sooner(wake, time) return tostring(math.min(wake and tonumber(wake) or math.huge, time)) end

function op.claim(args)
  if replaced(args) then return {'replaced'} end
  -- An acknowledgement travels with the next claim, which spares a synced write.
  if args.acked and call('HGET', K.SLOTS, args.worker) == args.acked and not unfinished(args.acked) then
    call('HDEL', K.SLOTS, args.worker)
  end
  local id = inherited(args)
  if id then return {'inherited', id, field(id, '_revision') or 0} end

  local serves, wake, left = {}, false, queues_left_to_others(args.worker)
  for _, queue in ipairs(args.queues) do
    serves[queue] = not left[queue]
    if left[queue] then wake = sooner(wake, args.now + OTHERS_LOOK_SECONDS) end
    for _, due in ipairs(call('ZRANGEBYSCORE', K.PARKED .. queue, '-inf', args.now)) do
      call('HDEL', K.JOB .. due, '_at')
      unpark(due)
      call('ZREM', K.PARKED .. queue, due)
    end
    local next_due = call('ZRANGE', K.PARKED .. queue, 0, 0, 'WITHSCORES')[2]
    if next_due and (not wake or tonumber(next_due) < tonumber(wake)) then wake = next_due end
  end
  if call('EXISTS', K.PAUSED) == 1 then return {'idle', wake} end
  -- An action that is killed rings no bell.
  if drop_dead_actions() then wake = sooner(wake, args.now + 1) end

  local lane, needs
  id, lane, needs = first_free(serves)
  if not id then return {'idle', wake} end
  leave_queue(id, lane)
  call('HDEL', K.BLOCKED, lane)
  -- The record decides: a repeated or stale message starts nothing.
  if field(id, 'id') and decoded(id, 'state') and decoded(id, 'state') ~= 'queued' then return {'idle', args.now} end
  set_holds(id, needs)
  set_state(id, 'running')
  call('HDEL', K.JOB .. id, 'waiting')
  if call('EXISTS', K.LANES) == 1 then ring() end
  return {'claimed', take(id, args.worker), field(id, '_revision') or 0, unpack(needs)}
end

local function account(usage)
  for name, amount in pairs(usage.sums) do call('HINCRBYFLOAT', K.USAGE .. usage.day, name, amount) end
  call('EXPIRE', K.USAGE .. usage.day, USAGE_SECONDS)
end

local function requeue(id, leave)
  set_holds(id, leave.keep)
  set_state(id, 'queued')
  call('HDEL', K.JOB .. id, 'worker')
  call('HSET', K.JOB .. id, '_lane', leave.lane)
  call('ZADD', K.ORDER, field(id, '_rank'), id)
  if leave.wake then call('ZADD', K.PARKED .. leave.queue, leave.wake, id) else join_lane(id) end
  ring()
end

-- Every change that a worker makes to its job. The revision makes a repeated call do nothing.
function op.save(args)
  local id = args.id
  if replaced(args) then return 'replaced' end
  if field(id, '_writer') == args.epoch and tonumber(field(id, '_revision')) >= args.revision then return 'ok' end
  if call('HGET', K.SLOTS, args.worker) ~= id or decoded(id, 'state') ~= 'running' then return 'taken' end
  -- A decision made without the latest message is made again.
  if args.heard and tonumber(field(id, '_told') or 0) > args.heard then return 'unheard' end
  if args.needs then
    if clash(id, args.needs, holds()) then return 'blocked' end
    set_holds(id, args.needs)
  end
  call('HSET', K.JOB .. id, '_revision', args.revision, '_writer', args.epoch)
  set_fields(id, args.fields)
  if args.answer_at then
    call('HDEL', K.JOB .. id, 'answer')
    call('HSET', K.JOB .. id, '_archive', args.answer_at, '_fields', 1)
  end
  add_events(id, args.events)
  if args.usage then account(args.usage) end
  if args.requeue then call('HDEL', K.SLOTS, args.worker) end
  if args.ending then finish(id, args.ending) end
  if args.requeue then requeue(id, args.requeue) end
  local is_long = decoded(id, 'state') == 'running' and tonumber(field(id, '_event_bytes') or 0) > TIMELINE_BYTES
  return is_long and 'long' or 'ok'
end

function op.save_patch(args)
  if replaced(args) then return 'replaced' end
  if call('HGET', K.SLOTS, args.worker) ~= args.id or not unfinished(args.id) then return 'taken' end
  set_patch(args.id)
  if args.patch_at then call('HSET', K.JOB .. args.id, '_archive', args.patch_at, '_patch', 1) end
  return 'ok'
end

-- Empty the slot of a job that was ended from outside, or whose record cannot be read.
function op.discard(args)
  local id = call('HGET', K.SLOTS, args.worker)
  if replaced(args) or not id then return end
  call('HDEL', K.SLOTS, args.worker)
  if unfinished(id) then finish(id, args.ending) end
end
