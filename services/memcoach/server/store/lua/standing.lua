-- Returns {the time, a tenant's standing settings}, which are in KEYS[1]. If they are ARGV[2], they
-- become ARGV[3] first. They are kept for ARGV[1] milliseconds after they were last read.

local key, kept = KEYS[1], tonumber(ARGV[1])
local stored = redis.call('GET', key) or ''
if ARGV[3] and stored == ARGV[2] then
  stored = ARGV[3]
  redis.call('SET', key, stored, 'PX', kept)
elseif stored ~= '' and redis.call('PTTL', key) < kept * 0.99 then
  redis.call('PEXPIRE', key, kept)
end
local clock = redis.call('TIME')
return { clock[1] * 1000000 + clock[2], stored }
