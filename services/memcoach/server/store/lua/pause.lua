-- Makes a model's pause last at least ARGV[1] more milliseconds, and returns what is left of it.

local wanted, left = tonumber(ARGV[1]), math.max(redis.call('PTTL', KEYS[1]), 0)
if wanted > left then
  redis.call('SET', KEYS[1], 1, 'PX', wanted)
end
return math.max(wanted, left)
