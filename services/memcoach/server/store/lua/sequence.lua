-- Goes before ingest.lua and close_gaps.lua: puts one session's messages in order.
--
-- In the session's hash, `w:<writer>` is the counter expected next (-1: the writer was erased),
-- and `m:<writer>` lists the ranges given up on. An idempotency key is a writer of one message.

local address, most_identities = ARGV[2], tonumber(ARGV[3])
local session = shard .. 's:' .. address
local parked = session .. ':parked'
local accepted = 0

local function expected(writer)
  return tonumber(call('HGET', session, 'w:' .. writer)) or 1
end

-- Stores a writer's next counter. Past the cap the oldest writer is forgotten, and `floor` rises to
-- its last message's time. Messages up to `floor` are refused, so its duplicates still are.
local function remember(writer, counter, time)
  call('HSET', session, 'w:' .. writer, counter)
  local is_new = call('ZADD', session .. ':seen', 'GT', time, writer) == 1
  if is_new and call('ZCARD', session .. ':seen') > most_identities then
    local oldest = call('ZPOPMIN', session .. ':seen')
    call('HDEL', session, 'w:' .. oldest[1], 'm:' .. oldest[1])
    if tonumber(oldest[2]) > (tonumber(call('HGET', session, 'floor')) or 0) then
      call('HSET', session, 'floor', oldest[2])
    end
  end
end

local function append(m, flags, missing)
  if m.key ~= '-' then
    if expected(m.key) > 1 then
      flags = flags .. 'd'
    else
      remember(m.key, 2, m.time)
    end
  end
  local is_step = m.kind == 'step' and not string.find(flags, 'd')
  local number = call('HINCRBY', session, 'steps', is_step and 1 or 0)
  local entry = { number, flags .. m.flags, missing, m.position, m.time, m.trace, m.json }
  call('RPUSH', session .. ':inbox', table.concat(entry, ' '))
  call('HSET', session, 'open', 1, 'cursor', m.position)
  if is_step or m.kind == 'start' then
    call('HSET', session, 'active', m.writer)
  end
  accepted = accepted + 1
end

local function park(m)
  local header = table.concat({ m.kind, m.key, m.position, m.time, m.flags, m.trace }, ' ')
  call('HSET', parked, m.writer .. ' ' .. m.seq, header .. ' ' .. m.json)
end

local function read_parked(field)
  local entry = call('HGET', parked, field)
  if not entry then
    return nil
  end
  local m, json_at = { field = field }, nil
  m.writer, m.seq = string.match(field, '^(%S+) (%d+)$')
  m.kind, m.key, m.position, m.time, m.flags, m.trace, json_at =
    string.match(entry, '^(%S+) (%S+) (%d+) (%d+) (%S+) (%S+) ()')
  m.seq, m.json = tonumber(m.seq), string.sub(entry, json_at)
  return m
end

-- Accepts the message, and all of its writer's parked ones that follow on from it.
local function accept(m, missing)
  while m do
    call('HDEL', parked, m.writer .. ' ' .. m.seq)
    remember(m.writer, m.seq + 1, m.time)
    append(m, '', missing)
    m, missing = read_parked(m.writer .. ' ' .. (m.seq + 1)), 0
  end
end

local function parked_in_stream_order()
  local all = {}
  for _, field in ipairs(call('HKEYS', parked)) do
    all[#all + 1] = read_parked(field)
  end
  table.sort(all, function(a, b)
    return tonumber(a.position) < tonumber(b.position)
  end)
  return all
end

local function update_queues()
  if accepted > 0 then
    local index = shard .. 'index:' .. tenant_of(address)
    if add(index, now, address) == 1 then
      call('ZREMRANGEBYSCORE', index, '-inf', now - idle)
    end
    if call('HEXISTS', session, 'token') == 0 then
      make_due(address, now)
    end
  end
  if call('EXISTS', parked) == 0 then
    call('ZREM', shard .. 'gaps', address)
  else
    call('PEXPIRE', parked, idle)
  end
  keep_alive(session, { '', ':inbox', ':seen' })
end
