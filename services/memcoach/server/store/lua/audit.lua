-- Adds the entry ARGV[1] to the audit log KEYS[1], which keeps ARGV[2] entries for ARGV[3]
-- milliseconds.

local log, most, kept = KEYS[1], ARGV[2], ARGV[3]
local id = redis.call('XADD', log, 'MAXLEN', most, '*', 'entry', ARGV[1])
redis.call('XTRIM', log, 'MINID', math.max(string.match(id, '^%d+') - kept, 0))
redis.call('PEXPIRE', log, kept)
return id
