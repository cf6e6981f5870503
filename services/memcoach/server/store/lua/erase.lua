-- Replaces a session with a tombstone that has no content. ARGV[3] is the erasure's time in the
-- stream, and earlier messages are refused. ARGV[4] onwards are writers whose messages are refused
-- whatever their time.

local address, time = ARGV[2], ARGV[3]
local session, tenant = shard .. 's:' .. address, tenant_of(address)
if tonumber(time) <= (tonumber(call('HGET', session, 'floor')) or 0) then
  return 0
end

local fields = call('HKEYS', session)
for _, part in ipairs(PARTS) do
  call('DEL', session .. part)
end
-- Children stay listed until each is erased too, so an erasure that was cut short can be run again.
for _, field in ipairs(fields) do
  if string.sub(field, 1, 2) == 'c:' then
    call('HSET', session, field, 1)
  end
end
for _, set in ipairs({ 'due:' .. tenant, 'index:' .. tenant, 'leases', 'gaps' }) do
  call('ZREM', shard .. set, address)
end
call('HSET', session, 'erased', 1, 'erased_at', time, 'floor', time)
for index = 4, #ARGV do
  call('HSET', session, 'w:' .. ARGV[index], -1)
  call('ZADD', session .. ':seen', time, ARGV[index])
end
keep_alive(session)
return 1
