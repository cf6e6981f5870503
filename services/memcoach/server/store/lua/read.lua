-- Returns, as of one instant, the fields of a session's hash named in ARGV[4] on, and the whole of
-- each list named in ARGV[3].

local session, fields, lists = shard .. 's:' .. ARGV[2], {}, {}
for index = 4, #ARGV do
  fields[#fields + 1] = call('HGET', session, ARGV[index]) or ''
end
for part in string.gmatch(ARGV[3], '%S+') do
  lists[#lists + 1] = call('LRANGE', session .. ':' .. part, 0, -1)
end
return { fields, lists, call('EXISTS', session .. ':parked') }
