-- Returns the book KEYS[1] as fields and values, or nothing if its version is still ARGV[1].

if (redis.call('HGET', KEYS[1], 'version') or '') == ARGV[1] then
  return false
end
return redis.call('HGETALL', KEYS[1])
