-- Corrects a reservation by ARGV[2], once. The keys are those of reserve.lua.

if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 then
  for index = 2, 3 do
    if redis.call('EXISTS', KEYS[index]) == 1 then
      redis.call('INCRBY', KEYS[index], ARGV[2])
    end
  end
end
return 0
