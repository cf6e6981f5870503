-- Returns how many of a session's messages are answered and how many ingested, if it exists.

local session = shard .. 's:' .. ARGV[2]
local held = call('HMGET', session, 'open', 'mark')
local answered = tonumber(held[2]) or 0
return held[1] and { answered, answered + call('LLEN', session .. ':inbox') } or {}
