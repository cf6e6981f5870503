-- Returns how many sessions are due, how many are leased, and the longest wait in milliseconds.

local due, since = 0, now
for _, tenant in ipairs(call('ZRANGE', shard .. 'tenants', 0, -1)) do
  local key = shard .. 'due:' .. tenant
  due = due + call('ZCARD', key)
  since = math.min(since, tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) or now)
end
return { due, call('ZCARD', shard .. 'leases'), now - since }
