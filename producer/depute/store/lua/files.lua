-- What comes with a job: its context, its images and the pieces of its code. Each is stored once, by digest.

local STAGED_SECONDS = 3600

-- Files are not text, so they come one after another beside the JSON. Returns each one's place there.
local function file_spans(files)
  local spans, last = {}, 0
  for _, file in ipairs(files) do
    spans[file[1]] = {last + 1, last + file[2]}
    last = last + file[2]
  end
  return spans
end

local function hold_files(id, digests, spans)
  call('HSET', K.JOB .. id, '_files', cjson.encode(digests))
  for _, digest in ipairs(digests) do
    if call('HINCRBY', K.FILE .. digest, 'jobs', 1) == 1 then
      call('HSET', K.FILE .. digest, 'data', string.sub(ARGV[3], unpack(spans[digest])))
    end
  end
end

-- The pieces of a job's code are too much for one call. Each comes by itself, and lapses unless a job holds it.
function op.stage_piece(args)
  if call('HSETNX', K.FILE .. args.digest, 'data', ARGV[3]) == 1 then
    call('EXPIRE', K.FILE .. args.digest, STAGED_SECONDS)
  end
end

local function missing_pieces(drafts, ids)
  local missing, seen = {}, {}
  for index, draft in ipairs(drafts) do
    for _, digest in ipairs(ids[index] == draft.id and draft.pieces or {}) do
      if not seen[digest] and call('EXISTS', K.FILE .. digest) == 0 then missing[#missing + 1] = digest end
      seen[digest] = true
    end
  end
  return missing
end

local function hold_pieces(id, digests)
  call('HSET', K.JOB .. id, '_pieces', cjson.encode(digests))
  for _, digest in ipairs(digests) do
    if call('HINCRBY', K.FILE .. digest, 'jobs', 1) == 1 then call('PERSIST', K.FILE .. digest) end
  end
end
