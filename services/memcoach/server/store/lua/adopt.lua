-- Lists the session ARGV[3] as a child of this one, unless this one was erased: since the child's
-- start at ARGV[4], or before that and never started again. Returns whether it was listed.

local session = shard .. 's:' .. ARGV[2]
local held = call('HMGET', session, 'erased', 'erased_at', 'tags')
if held[1] or tonumber(ARGV[4]) <= (tonumber(held[2]) or 0) then
  return 0
end
call('HSET', session, 'c:' .. ARGV[3], 1)
-- `changed` is when the family last changed something. A claim also reads its presence as "this
-- session has children".
call('HSETNX', session, 'changed', 0)
keep_alive(session)
if held[3] then
  keep_tags(ARGV[2], held[3], string.match(held[3], ' (.*)'), idle_of(tenant_of(ARGV[2])), 0)
end
return 1
