-- Goes before ingest.lua and catch_up.lua, which take in the messages that follow the place `after`,
-- up to `through`. Each returns nothing if the store lacks what comes before them. Otherwise it
-- returns {refusals}, each as {index, reason}.
--
-- The shard's hash `reading` has:
--
--   owner   the worker that reads this shard
--   cursor  the place up to which each message is stored, or owed to its session
--   lost    messages up to this place were ingested once before, and are recovered
--
-- A session's hash has:
--
--   read        the place up to which it has every message
--   owed, ripe  its last message that was left in the stream, and when it may catch up
--   unread      set if any that was left has not been checked
--   barred_until  the stream's time before which an erased id is not started again
--   w:<writer>  the counter expected next, or -1 if the writer was erased
--   m:<writer>  the counters that the writer skipped
--
-- An idempotency key is a writer of one message.

local most_identities, format, tombstone = tonumber(ARGV[2]), ARGV[3], ARGV[4]
local after, through, mark = unpack(ARGV, 5, 7)
local FIRST_MESSAGE, MOST_RANGE_CHARS = 10, 2000
local reading = shard .. 'reading'
local owner, cursor, lost = unpack(call('HMGET', reading, 'owner', 'cursor', 'lost'))

-- A place is "position time", and both must agree: see `Place` in bus/stream.py.
local function covers(place, other)
  local position, time = string.match(place or '0 0', '(%d+) (%d+)')
  local other_position, other_time = string.match(other, '(%d+) (%d+)')
  return tonumber(other_position) <= tonumber(position) and tonumber(other_time) <= tonumber(time)
end

-- Release 1 keeps only a time, as `floor`. If that is the later, release 1 has written since.
local function place_of(read, floor)
  local is_later = floor and tonumber(floor) > tonumber(string.match(read or ' 0', ' (%d+)'))
  return is_later and '9007199254740991 ' .. floor or read
end

local function session_of(m)
  local s = { key = shard .. 's:' .. m.address }
  s.read, s.floor, s.owed, s.erased, s.erased_at, s.steps, s.active, s.leased, s.barred_until,
    s.expected, s.key_used = unpack(call('HMGET', s.key, 'read', 'floor', 'owed', 'erased', 'erased_at',
      'steps', 'active', 'token', 'barred_until', 'w:' .. m.writer, 'w:' .. m.key))
  s.key_used = m.key ~= '-' and s.key_used
  s.read, s.expected = place_of(s.read, s.floor), tonumber(s.expected) or 1
  return s
end

-- Past the cap, the oldest writer is forgotten.
local function remember(session, writer, time)
  local is_new = call('ZADD', session .. ':seen', 'GT', time, writer) == 1
  if is_new and call('ZCARD', session .. ':seen') > most_identities then
    local oldest = call('ZPOPMIN', session .. ':seen')[1]
    call('HDEL', session, 'w:' .. oldest, 'm:' .. oldest)
  end
end

-- Whether the writer had skipped this counter. If so, it is taken off that list.
local function was_missing(session, m)
  local found, kept = false, {}
  for low, high in string.gmatch(call('HGET', session, 'm:' .. m.writer) or '', '(%d+)-(%d+)') do
    low, high = tonumber(low), tonumber(high)
    if m.seq < low or m.seq > high then
      kept[#kept + 1] = low .. '-' .. high
    else
      found = true
      kept[#kept + 1] = low < m.seq and low .. '-' .. (m.seq - 1) or nil
      kept[#kept + 1] = m.seq < high and (m.seq + 1) .. '-' .. high or nil
    end
  end
  if found then
    call('HSET', session, 'm:' .. m.writer, table.concat(kept, ' '))
  end
  return found
end

-- Drops a duplicate, and numbers and queues any other message. Returns erased if it refuses one.
-- Out of memory, Redis refuses a script only if its first write can add data. For a step it can,
-- so the step stays in the stream.
local function take(s, m)
  local session, expected = s.key, s.expected
  local starts_anew = m.kind == 'start' and m.seq == 1 and tonumber(m.time) >= (tonumber(s.barred_until) or 0)
  if expected < 0 or (s.erased and not starts_anew) then
    return 'erased'
  elseif m.seq < expected and not was_missing(session, m) then
    return
  end

  local is_step = m.kind == 'step' and not s.key_used
  local number, missing = (tonumber(s.steps) or 0) + (is_step and 1 or 0), math.max(m.seq - expected, 0)
  local flags = (m.seq < expected and 'l' or '') .. (s.key_used and 'd' or '') .. (covers(lost, m.place) and 'r' or '-')
  local time = tonumber(m.time) > (tonumber(s.floor) or 0) and m.time or s.floor
  call('RPUSH', session .. ':inbox', table.concat({ number, flags, missing, m.place, m.trace, m.body }, ' '))
  call('HSET', session, 'read', m.position .. ' ' .. time, 'floor', time, 'cursor', m.position,
    'open', 1, 'steps', number, 'w:' .. m.writer, math.max(m.seq + 1, expected),
    'active', (is_step or m.kind == 'start') and m.writer or s.active or '')
  if not s.steps then
    call('HSET', session, 'format', format)
    call('HDEL', session, 'erased')
  end
  if missing > 0 then
    local ranges = (call('HGET', session, 'm:' .. m.writer) or '') .. ' ' .. expected .. '-' .. (m.seq - 1)
    call('HSET', session, 'm:' .. m.writer, string.match(string.sub(ranges, -MOST_RANGE_CHARS), ' .*'))
  end
  if m.key ~= '-' and not s.key_used then
    call('HSET', session, 'w:' .. m.key, 2)
    remember(session, m.key, m.time)
  end
  remember(session, m.writer, m.time)
  keep_alive(session, { '', ':inbox', ':seen' })

  local tenant = tenant_of(m.address)
  local index, expiry = shard .. 'index:' .. tenant, idle_of(tenant)
  if call('ZADD', index, now, m.address) == 1 then
    call('ZREMRANGEBYSCORE', index, '-inf', now - expiry)
  end
  call('PEXPIRE', index, expiry)
  if not s.leased then
    make_due(m.address, now)
  end
end

-- Gives each message and its session to `handle`, and returns the refusals.
local function for_each_message(handle)
  if not (covers(cursor, mark) or covers(lost, mark)) then
    lost = mark
    call('HSET', reading, 'lost', lost)
    call('PEXPIRE', reading, idle)
  end
  local refusals = {}
  for index = FIRST_MESSAGE, #ARGV, 2 do
    local m = { body = ARGV[index + 1] }
    m.address, m.kind, m.writer, m.seq, m.key, m.position, m.time, m.trace =
      string.match(ARGV[index], '^(%S+) (%S+) (%S+) (%d+) (%S+) (%d+) (%d+) (%S+)$')
    m.seq, m.place = tonumber(m.seq), m.position .. ' ' .. m.time
    local worked, refusal = pcall(function() return handle(session_of(m), m) end)
    refusal = type(refusal) == 'table' and refusal.err or refusal
    -- A key that holds something else is that session's trouble alone.
    if not worked and not string.find(refusal, 'WRONGTYPE') then
      error({ err = refusal })
    end
    refusals[#refusals + 1] = refusal and { (index - FIRST_MESSAGE) / 2, refusal } or nil
  end
  return refusals
end
