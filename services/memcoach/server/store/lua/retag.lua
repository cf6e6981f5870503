-- Gives a session that release 1 committed the tags ARGV[4] and the figures ARGV[5], unless it has
-- had another commit since ARGV[3].

local address, commit = ARGV[2], ARGV[3]
local session = shard .. 's:' .. address
local held = call('HMGET', session, 'committed', 'tags')
if held[1] == commit then
  retag(address, held[2], 0, ARGV[4], math.max(call('PTTL', session), 1), 0)
  call('HSET', session, 'figures', ARGV[5] .. ' ' .. commit)
end
return 0
