-- Sets a lease to lapse ARGV[4] milliseconds from now. Returns 0 if it is no longer this worker's.

local address, token = ARGV[2], ARGV[3]
if call('HGET', shard .. 's:' .. address, 'token') ~= token then
  return 0
end
-- Out of memory, Redis refuses a script only if its first write can add data. So a removal comes
-- first, and the review can go on.
call('ZREM', shard .. 'leases', address)
add(shard .. 'leases', now + ARGV[4], address)
return 1
