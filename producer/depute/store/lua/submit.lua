-- Storing new jobs, all or none. Sent twice, when a reply is lost, a submission acts once.

local PRIORITY_STEP = 1e10
local MAX_ARGUMENTS = 4000  -- Lua passes fewer than 8,000 to a function.

-- The job that a draft repeats, if any.
local function twin(draft, in_batch)
  if not draft.key then return end
  local known = in_batch[draft.key]
  if known then return known.id, known.digest end
  local id = call('HGET', K.KEYS, draft.key)
  if id and (not draft.while_unfinished or unfinished(id)) then return id, field(id, '_digest') end
end

-- Whether a backlog's item has got another job since the submitter looked. A retry does not mind.
local function raced(draft)
  if not draft.item or draft.item.replaces == cjson.null then return false end
  local last = call('HGET', draft.item.index, draft.item.key) or ''
  return last ~= draft.item.replaces and call('EXISTS', K.JOB .. draft.id) == 0
end

local function take_item(id, item)
  local last = call('HGET', item.index, item.key)
  if last and field(last, 'id') then call('HSET', K.JOB .. last, 'retried_as', cjson.encode(id)) end
  call('HSET', item.index, item.key, id)
end

-- Redis keeps a script's commands in memory until it ends. Written job by job, each lasting entry would lie
-- among them, and keep its page from being given back. So each index is written by itself, in a few commands.
local function add_to_indexes(drafts)
  local additions = {}
  local function add(index, score, member)
    local entries = additions[index] or {}
    additions[index], entries[#entries + 1], entries[#entries + 2] = entries, score, member
  end
  for _, draft in ipairs(drafts) do
    add(K.IDS, 0, draft.id)
    add(K.JOBS, draft.number, draft.id)
    add(K.SEARCH, draft.number, draft.search)
    add(K.STATE .. 'queued', draft.number, draft.id)
    add(K.ORDER, draft.rank, draft.id)
    add(K.THREAD .. draft.conversation, draft.number, draft.id)
    if draft.batch then add(K.BATCH .. draft.batch, draft.number, draft.id) end
  end
  for index, entries in pairs(additions) do
    for first = 1, #entries, MAX_ARGUMENTS do
      call('ZADD', index, unpack(entries, first, math.min(first + MAX_ARGUMENTS - 1, #entries)))
    end
  end
end

local function create(draft, spans)
  local id, number = draft.id, draft.number
  set_fields(id, draft.fields)
  call('HSET', K.JOB .. id, 'number', number, '_rank', draft.rank, '_lane', draft.lane, '_label', draft.label)
  call('HSET', K.LABELS, draft.label, id)
  if draft.item then take_item(id, draft.item) end
  if draft.at then call('HSET', K.JOB .. id, '_at', draft.at) end
  if draft.files then hold_files(id, draft.files, spans) end
  if draft.pieces then hold_pieces(id, draft.pieces) end
  if draft.unseen then call('ZADD', K.UNSEEN, number, id) end
  if draft.key then
    call('HSET', K.KEYS, draft.key, id)
    call('HSET', K.JOB .. id, '_key', draft.key, '_digest', draft.digest)
  end
  if #draft.awaits == 0 then return join_lane(id) end
  for _, other in ipairs(draft.awaits) do
    if unfinished(other) then await(id, other) end
  end
  for _, other in ipairs(draft.awaits) do
    if not unfinished(other) then wake_if_ready(id, other) end
  end
end

-- A script is not rolled back, so every draft is looked at before any is written.
function op.submit(args)
  local ids, in_batch, spans = {}, {}, file_spans(args.files)
  for index, draft in ipairs(args.drafts) do
    local id, digest = twin(draft, in_batch)
    if id and digest ~= draft.digest then return {'key taken', index - 1, id} end
    local created = field(draft.id, 'created_at')
    if created and created ~= draft.fields.created_at and not draft.of_message then return {'id taken', index - 1, draft.id} end
    if raced(draft) then return {'raced'} end
    ids[index] = id or draft.id
    if draft.key then in_batch[draft.key] = {id = ids[index], digest = draft.digest} end
  end
  local missing = missing_pieces(args.drafts, ids)
  if #missing > 0 then return {'lacks', missing} end
  call('SET', K.FORMAT, FORMAT_VERSION)
  local new, is_new, numbers = {}, {}, {}
  for index, draft in ipairs(args.drafts) do
    if ids[index] == draft.id and not is_new[draft.id] and call('EXISTS', K.JOB .. draft.id) == 0 then
      new[#new + 1], is_new[draft.id] = draft, true
    end
  end
  local last = call('INCRBY', K.COUNTER, #new) - #new
  for index, draft in ipairs(new) do
    draft.number, draft.rank = last + index, last + index - draft.priority * PRIORITY_STEP
  end
  add_to_indexes(new)
  for _, draft in ipairs(new) do create(draft, spans) end
  for index, id in ipairs(ids) do numbers[index] = field(id, 'number') end
  ring()
  return {'ok', ids, numbers}
end
