-- Takes in a shard's next messages for its reader, ARGV[8], and moves the cursor past them in the
-- same write. So whatever rolls the messages back rolls the cursor back too. With no reader named,
-- it takes an erasure out of its turn.

local reader, gap_wait = ARGV[8], tonumber(ARGV[9])

-- The cursor is at `through` already if the script is run twice.
if reader ~= '' and (owner ~= reader or (cursor ~= after and cursor ~= through)) then
  return {}
end

-- Replaces the session with a tombstone that has no content. The body has the seconds for which to
-- bar its id, or - to keep any bar as it is, and then the writers to refuse.
local function erase(s, m)
  local fields, tenant = call('HKEYS', s.key), tenant_of(m.address)
  for _, part in ipairs(PARTS) do
    call('DEL', s.key .. part)
  end
  -- Children stay listed until each is erased too, so an erasure that was cut short can be run again.
  for _, field in ipairs(fields) do
    if string.sub(field, 1, 2) == 'c:' then
      call('HSET', s.key, field, 1)
    end
  end
  for _, set in ipairs({ 'due:' .. tenant, 'index:' .. tenant, 'leases' }) do
    call('ZREM', shard .. set, m.address)
  end
  call('HSET', s.key, 'erased', 1, 'erased_at', m.time, 'read', m.place, 'floor', m.time)
  local bar, writers = string.match(m.body, '^(%S+)(.*)')
  local barred_until = tonumber(s.barred_until) or 0
  if bar ~= '-' then
    barred_until = bar == '0' and 0 or m.time + bar * 1e6
  end
  call('HSET', s.key, 'barred_until', string.format('%.0f', barred_until))
  for writer in string.gmatch(writers, '%S+') do
    call('HSET', s.key, 'w:' .. writer, -1)
    call('ZADD', s.key .. ':seen', m.time, writer)
  end
  call('PEXPIRE', s.key, math.max(tombstone, math.ceil(barred_until / 1000) - now))
  call('PEXPIRE', s.key .. ':seen', tombstone)
end

-- Leaves the message in the stream, from where the session will catch up.
local function leave(s, m, ripe)
  if covers(s.owed, m.place) then
    return
  elseif not s.owed then
    call('HSET', s.key, 'read', s.read or after, 'ripe', ripe)
    add(shard .. 'behind', ripe, m.address)
  end
  call('HSET', s.key, 'owed', m.place)
  if m.kind == 'unread' then
    call('HSET', s.key, 'unread', 1)
  end
  keep_alive(s.key, s.erased and {} or { '' })
end

local release_1_parks, unfinished = call('EXISTS', shard .. 'gaps') == 1, false
local refusals = for_each_message(function(s, m)
  if release_1_parks then
    call('HDEL', s.key .. ':parked', m.writer .. ' ' .. m.seq)
    if call('EXISTS', s.key .. ':parked') == 0 then
      call('ZREM', shard .. 'gaps', m.address)
    end
  end
  if m.kind == 'erasure' then
    -- Release 1 may have applied it already, but knows no bars.
    local lacks_bar = m.time == s.erased_at and s.erased and not s.barred_until
    return (tonumber(m.time) > (tonumber(s.erased_at) or 0) or lacks_bar) and erase(s, m) or nil
  elseif s.expected < 0 then
    -- It is refused below, whether it is new or not.
  elseif covers(s.read, m.place) then
    return
  elseif s.owed or m.kind == 'unread' or call('LLEN', s.key .. ':inbox') >= MOST_QUEUED then
    return leave(s, m, now)
  elseif m.seq > s.expected and not s.erased then
    return leave(s, m, now + gap_wait)
  end
  local refusal = take(s, m)
  unfinished = unfinished or refusal
  return refusal
end)

-- The cursor waits until the caller has deleted an erased session's messages from the stream.
if reader ~= '' and not unfinished then
  call('HSET', reading, 'cursor', through)
end
return { refusals }
