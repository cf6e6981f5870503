-- Notes in KEYS[1] that the tenant ARGV[1] spent on the day ARGV[2]. ARGV[3] is how many
-- milliseconds spend is kept.

local day, kept = ARGV[2], ARGV[3]
if redis.call('ZADD', KEYS[1], 'GT', 'CH', day, ARGV[1]) == 1 then
  redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', day - kept / 86400000 - 1)
end
redis.call('PEXPIRE', KEYS[1], kept)
return 0
