-- Returns the sessions whose gap has lasted long enough to repair. Should this worker die, another
-- gets them after ARGV[2] milliseconds.

local due = call('ZRANGEBYSCORE', shard .. 'gaps', '-inf', now, 'LIMIT', 0, 8)
for _, address in ipairs(due) do
  add(shard .. 'gaps', now + ARGV[2], address)
end
return due
