-- Returns a tenant's sessions, those active in the last ARGV[3] milliseconds, and for each of the
-- last 24 hours {hour, counts...}.

local tenant = ARGV[2]
local index, hours = shard .. 'index:' .. tenant, {}
for past = hour - 23, hour do
  local row = { past }
  for _, count in ipairs(call('HMGET', counts_key(tenant, past), unpack(COUNTS))) do
    row[#row + 1] = tonumber(count) or 0
  end
  hours[#hours + 1] = row
end
return { call('ZCOUNT', index, now - idle_of(tenant), '+inf'), call('ZCOUNT', index, now - ARGV[3], '+inf'), hours }
