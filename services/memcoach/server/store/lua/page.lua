-- Returns the next ARGV[5] sessions of a tenant that have the tags in ARGV[9] on, in the order
-- ARGV[3], after the score ARGV[6] and the address ARGV[7]. ARGV[8] is part of an id in lower case.
-- Returns {{score, address} of each, {score, address} where the search stopped if it is not done}.

local tenant, sort, descending, wanted = ARGV[2], ARGV[3], ARGV[4] == 'desc', tonumber(ARGV[5])
local after, part = ARGV[6] ~= '' and { ARGV[6], ARGV[7] }, ARGV[8]
local order = shard .. (sort == 'active' and 'index:' .. tenant or 'order:' .. tenant .. ':' .. sort)
local range = descending and 'ZREVRANGE' or 'ZRANGE'
local MOST_READ = 2000

local marks, sets, smallest = { 'open' }, {}, math.huge
for at = 9, #ARGV do
  table.insert(marks, 't:' .. ARGV[at])
  table.insert(sets, tag_key(tenant, ARGV[at]))
  smallest = math.min(smallest, call('ZCARD', sets[#sets]))
end

-- Redis orders equal scores by bytes, where Lua's `<` follows the server's locale.
local function is_past(place, score, address)
  local ahead, at = tonumber(score) - tonumber(place[1]), 1
  while ahead == 0 and at <= math.max(#address, #place[2]) do
    ahead, at = (string.byte(address, at) or 0) - (string.byte(place[2], at) or 0), at + 1
  end
  return (descending and -ahead or ahead) > 0
end

local function first_rank()
  local low, high = 0, after and call('ZCARD', order) or 0
  while low < high do
    local middle = math.floor((low + high) / 2)
    local entry = call(range, order, middle, middle, 'WITHSCORES')
    if is_past(after, entry[2], entry[1]) then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

-- Lua knows the case of ASCII letters only, so the caller judges an id that has others.
local function may_hold_part(text)
  return string.find(string.lower(text), part, 1, true)
    or (string.find(text, '%', 1, true) and string.find(text, '%%[89A-F]'))
end

local function matches(address)
  return may_hold_part(string.sub(address, #tenant + 2)) and has_fields(shard .. 's:' .. address, marks)
end

local found = {}
local function place_of(address)
  return { call('ZSCORE', order, address), address }
end

local function fills_page(address)
  if matches(address) then
    table.insert(found, place_of(address))
  end
  return #found == wanted
end

-- A common tag soon fills the page from the order, and a rare one is quicker to find from its set.
-- So the order is read only for as long as reading the set would take.
local rank, read, most = first_rank(), 0, math.min(smallest, MOST_READ)
while read < most do
  local count = math.min(wanted + read, most - read)
  local addresses = call(range, order, rank + read, rank + read + count - 1)
  -- A search passes over most batches whole.
  for _, address in ipairs(may_hold_part(table.concat(addresses, ' ')) and addresses or {}) do
    if fills_page(address) then
      return { found, found[#found] }
    end
  end
  if #addresses < count then
    return { found, {} }
  end
  read, after = read + count, place_of(addresses[count])
end
if #sets == 0 then
  return { found, after }
end

local command = { 'ZINTER', #sets + 1, order, unpack(sets) }
table.insert(command, 'WEIGHTS')
for at = 0, #sets do
  table.insert(command, at == 0 and 1 or 0)
end
table.insert(command, 'WITHSCORES')
local entries = call(unpack(command))
for step = 1, #entries, 2 do
  local at = descending and #entries - step or step
  local score, address = entries[at + 1], entries[at]
  if (not after or is_past(after, score, address)) and fills_page(address) then
    return { found, found[#found] }
  end
end
return { found, {} }
