-- Takes up to ARGV[4] due sessions, of each tenant in turn but those named from ARGV[5] on. Returns
-- whether more are due, the sessions that should catch up, and for each one that it leased
-- {address, mark, state, bulk, log bytes, whether it has children, messages}.

local token, lease, wanted = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local BATCH_MESSAGES, BATCH_BYTES = 32, 256 * 1024
local leases, tenants, behind = shard .. 'leases', shard .. 'tenants', shard .. 'behind'
local passed_over = {}
for index = 5, #ARGV do
  passed_over[ARGV[index]] = true
end

for _, address in ipairs(call('ZRANGEBYSCORE', leases, '-inf', now, 'LIMIT', 0, 500)) do
  call('ZREM', leases, address)
  call('HDEL', shard .. 's:' .. address, 'token')
  make_due(address, now - lease)
end
-- A session that is behind is offered again after each lease, in case its worker has died.
for _, address in ipairs(call('ZRANGEBYSCORE', behind, '-inf', now, 'LIMIT', 0, 500)) do
  call('ZREM', behind, address)
  if redis.pcall('HEXISTS', shard .. 's:' .. address, 'owed') == 1 then
    add(behind, now + lease, address)
    make_due(address, now)
  end
end

-- A long backlog is answered in several batches, so that other sessions get a turn in between.
local function batch_of(inbox)
  local batch, bytes = {}, 0
  repeat
    local entries = call('LRANGE', inbox, #batch, #batch + 7)
    for _, entry in ipairs(entries) do
      if bytes >= BATCH_BYTES then
        return batch
      end
      batch[#batch + 1], bytes = entry, bytes + #entry
    end
  until #entries < 8 or #batch >= BATCH_MESSAGES
  return batch
end

local catching_up, claimed, messages = {}, {}, 0
local function take(address)
  local session = shard .. 's:' .. address
  local leased, ripe, mark, state, bulk, log_bytes, changed = unpack(call('HMGET', session,
    'token', 'ripe', 'mark', 'state', 'bulk', 'log_bytes', 'changed'))
  local batch = leased and {} or batch_of(session .. ':inbox')
  if #batch > 0 then
    call('HSET', session, 'token', token)
    add(leases, now + lease, address)
    claimed[#claimed + 1] = {
      address, tonumber(mark) or 0, state or '', bulk or '', tonumber(log_bytes) or 0, changed and 1 or 0, batch,
    }
  end
  if ripe and tonumber(ripe) <= now and call('LLEN', session .. ':inbox') - #batch < MOST_QUEUED then
    call('HSET', session, 'ripe', now + lease)
    add(behind, now + lease, address)
    catching_up[#catching_up + 1], messages = address, messages + BATCH_MESSAGES
  end
  messages = messages + #batch
end

local passed = 0
while #claimed + #catching_up < wanted and messages < BATCH_MESSAGES do
  local tenant = call('ZRANGE', tenants, passed, passed)[1]
  if not tenant then
    break
  elseif passed_over[tenant] then
    passed = passed + 1
  else
    local due = shard .. 'due:' .. tenant
    local address = call('ZPOPMIN', due)[1]
    if call('EXISTS', due) == 1 then
      call('ZADD', tenants, micros + #claimed + #catching_up + 1, tenant)
    else
      call('ZREM', tenants, tenant)
    end
    if address then
      take(address)
    end
  end
end
return { call('EXISTS', tenants), catching_up, claimed }
