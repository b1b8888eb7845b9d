-- Finding jobs, as search.py asks for it.

local WORD_IN_ID = 4

-- A short word is in many a random id by chance, and a number in many a path, which is an entry's second line.
local function has_word(entry, word)
  if not string.find(entry, word, 1, true) then return false end
  if string.find(word, '^%d+$') then entry = string.gsub(entry, '\n[^\n]*', '', 1) end
  return string.find(entry, word, #word < WORD_IN_ID and string.find(entry, ' ', 1, true) or 1, true)
end

local function has_words(entry, words)
  for _, word in ipairs(words) do
    if not has_word(entry, word) then return false end
  end
  return true
end

local function has_fields(id, args)
  for name, value in pairs(args.equal) do
    if field(id, name) ~= value then return false end
  end
  if args.below and not within(string.sub(field(id, 'workspace') or '', 1, -2) .. '/', args.below) then return false end
  return args.index ~= K.PENDING or call('ZSCORE', K.PENDING, id)
end

-- Looks at `args.ids`, or else at one stretch of an index whose entries start with an id, newest first.
-- Returns the number and the id of each match, and the number below which to go on.
function op.find(args)
  local page = args.ids or call('ZREVRANGEBYSCORE', args.index, '(' .. args.before, '-inf', 'LIMIT', 0, args.stretch)
  local found, needs_entry = {}, #args.words > 0 and args.index ~= K.SEARCH
  for _, entry in ipairs(page) do
    local id = has_words(needs_entry and entry_of(entry) or entry, args.words) and string.match(entry, '^%S*')
    local number = id and has_fields(id, args) and field(id, 'number')
    if number then found[#found + 1] = {number, id} end
    if #found == args.limit then break end
  end
  return {found, #page == args.stretch and call('ZSCORE', args.index, page[#page])}
end
