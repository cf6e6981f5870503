-- Returns the sessions of the tenant ARGV[2] that have all the tags in ARGV[4] on. If ARGV[3] is 1,
-- also those that had them when they expired or were erased.

local sets, marks, found = {}, {}, {}
for at = 4, #ARGV do
  table.insert(sets, tag_key(ARGV[2], ARGV[at]))
  table.insert(marks, 't:' .. ARGV[at])
end
for _, address in ipairs(call('ZINTER', #sets, unpack(sets))) do
  local session = shard .. 's:' .. address
  if has_fields(session, marks) or (ARGV[3] == '1' and not has_fields(session, { 'open' })) then
    table.insert(found, address)
  end
end
return found
