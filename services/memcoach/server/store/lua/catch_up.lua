-- Takes in the next messages of one session, ARGV[8], read from its own subject. ARGV[9] is what it
-- was owed before they were read, if the stream had no more.

local address, paid = ARGV[8], ARGV[9]
local before = session_of({ address = address, writer = '', key = '' })
if not (covers(before.read, after) or (not before.owed and covers(cursor, after))) then
  return {}
end

-- They are in their writers' order, so each is held against where the session was at first.
local refusals = for_each_message(function(s, m)
  return not covers(before.read, m.place) and take(s, m) or nil
end)

if not covers(before.read, through) then
  call('HSET', before.key, 'read', through)
  keep_alive(before.key, before.erased and {} or { '' })
end
if before.owed and (before.owed == paid or covers(through, before.owed)) then
  call('HDEL', before.key, 'owed', 'ripe', 'unread')
  call('ZREM', shard .. 'behind', address)
elseif before.owed then
  call('HSET', before.key, 'ripe', now)
  add(shard .. 'behind', now, address)
end
return { refusals }
