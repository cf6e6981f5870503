-- Returns how many sessions are due, how many are leased, and the longest wait in milliseconds:
-- of the tenant in ARGV[2], or else of all.

local only, leases = ARGV[2], shard .. 'leases'
local due, leased, since = 0, 0, now
for _, tenant in ipairs(only ~= '' and { only } or call('ZRANGE', shard .. 'tenants', 0, -1)) do
  local key = shard .. 'due:' .. tenant
  due = due + call('ZCARD', key)
  since = math.min(since, tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) or now)
end
if only == '' then
  return { due, call('ZCARD', leases), now - since }
end
for _, address in ipairs(call('ZRANGE', leases, 0, -1)) do
  leased = leased + (tenant_of(address) == only and 1 or 0)
end
return { due, leased, now - since }
