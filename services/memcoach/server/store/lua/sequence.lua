-- Goes before ingest.lua: takes in one session's next message.
--
-- In the session's hash, `read` is the place of its last message, `w:<writer>` is the counter
-- expected next (-1: the writer was erased), and `m:<writer>` lists the counters that it skipped.
-- An idempotency key is a writer of one message.

local most_identities, format, tombstone = tonumber(ARGV[2]), ARGV[3], ARGV[4]
local MOST_RANGE_CHARS = 2000

-- A place is "position time". Both must agree, as a stream that is made anew repeats positions, and
-- a new leader's clock may repeat times.
local function covers(place, other)
  local position, time = string.match(place or '0 0', '(%d+) (%d+)')
  local other_position, other_time = string.match(other, '(%d+) (%d+)')
  return tonumber(other_position) <= tonumber(position) and tonumber(other_time) <= tonumber(time)
end

-- Release 1 keeps only the time, as `floor`. If that differs, release 1 has written it since.
local function place_of(read, floor)
  if floor and floor ~= string.match(read or '', ' (%d+)') then
    return '9007199254740991 ' .. floor
  end
  return read
end

local function move_on(session, m, floor, ...)
  local time = tonumber(m.time) > (tonumber(floor) or 0) and m.time or floor
  call('HSET', session, 'read', m.position .. ' ' .. time, 'floor', time, 'cursor', m.position, ...)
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

-- Replaces the session with a tombstone that has no content. The body lists the writers to refuse.
local function erase(session, m, floor)
  local fields, tenant = call('HKEYS', session), tenant_of(m.address)
  for _, part in ipairs(PARTS) do
    call('DEL', session .. part)
  end
  -- Children stay listed until each is erased too, so an erasure that was cut short can be run again.
  for _, field in ipairs(fields) do
    if string.sub(field, 1, 2) == 'c:' then
      call('HSET', session, field, 1)
    end
  end
  for _, set in ipairs({ 'due:' .. tenant, 'index:' .. tenant, 'leases' }) do
    call('ZREM', shard .. set, m.address)
  end
  move_on(session, m, floor, 'erased', 1, 'erased_at', m.time)
  for writer in string.gmatch(m.body, '%S+') do
    call('HSET', session, 'w:' .. writer, -1)
    call('ZADD', session .. ':seen', m.time, writer)
  end
  call('PEXPIRE', session, tombstone)
  call('PEXPIRE', session .. ':seen', tombstone)
end

-- Drops a duplicate, and numbers and queues any other message. Returns erased if it refuses one.
-- Out of memory, Redis refuses a script only if its first write can add data. For a step it can,
-- so the step stays in the stream.
local function take(m, flags)
  local session = shard .. 's:' .. m.address
  local read, floor, erased, steps, active, leased, expected, key_used = unpack(call('HMGET', session,
    'read', 'floor', 'erased', 'steps', 'active', 'token', 'w:' .. m.writer, 'w:' .. m.key))
  expected = tonumber(expected) or 1
  if expected < 0 then
    return 'erased'
  elseif covers(place_of(read, floor), m.place) then
    return
  elseif m.kind == 'erasure' then
    return erase(session, m, floor)
  elseif erased and not (m.kind == 'start' and m.seq == 1) then
    return 'erased'
  elseif m.seq < expected and not was_missing(session, m) then
    return move_on(session, m, floor)
  end

  local is_step = m.kind == 'step' and not key_used
  local number, missing = (tonumber(steps) or 0) + (is_step and 1 or 0), math.max(m.seq - expected, 0)
  flags = (m.seq < expected and 'l' or '') .. (key_used and 'd' or '') .. flags
  call('RPUSH', session .. ':inbox', table.concat({ number, flags, missing, m.place, m.trace, m.body }, ' '))
  move_on(session, m, floor, 'open', 1, 'steps', number, 'w:' .. m.writer, math.max(m.seq + 1, expected),
    'active', (is_step or m.kind == 'start') and m.writer or active or '')
  if not steps then
    call('HSET', session, 'format', format)
    call('HDEL', session, 'erased')
  end
  if missing > 0 then
    local ranges = (call('HGET', session, 'm:' .. m.writer) or '') .. ' ' .. expected .. '-' .. (m.seq - 1)
    call('HSET', session, 'm:' .. m.writer, string.match(string.sub(ranges, -MOST_RANGE_CHARS), ' .*'))
  end
  if m.key ~= '-' and not key_used then
    call('HSET', session, 'w:' .. m.key, 2)
    remember(session, m.key, m.time)
  end
  remember(session, m.writer, m.time)
  keep_alive(session, { '', ':inbox', ':seen' })

  local index = shard .. 'index:' .. tenant_of(m.address)
  if add(index, now, m.address) == 1 then
    call('ZREMRANGEBYSCORE', index, '-inf', now - idle)
  end
  if not leased then
    make_due(m.address, now)
  end
end
