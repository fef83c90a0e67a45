"""What runs inside Redis, where nothing can come between a check and a write.

Each partition has a lease: a hash that says who may write for it. The token in its field `turn`
changes with every write, so a writer learns of a takeover, and of any write that Redis lost.
"""

# KEYS: lease, index. ARGV: owner, when it loaded the partition, first token, the lease's life.
# Gives the index's fields, or nothing if the holder loaded the partition later.
CLAIM = """
local owner, loaded = unpack(redis.call('HMGET', KEYS[1], 'owner', 'loaded'))
if owner and owner ~= ARGV[1] and tonumber(loaded) >= tonumber(ARGV[2]) then return false end
if owner ~= ARGV[1] then redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'loaded', ARGV[2]) end
redis.call('HSET', KEYS[1], 'turn', ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[4])
return table.concat(redis.call('HKEYS', KEYS[2]), ' ')
"""

# ARGV: prefix, the lease's life, transitions to keep, and `PartitionWrites` in MessagePack.
# Gives 1 or 0 for each batch. An agent's card has two writers: its first line is the relevance,
# from the tenant's owner, and its second is all the rest. JSON has no other line break.
WRITE = r"""
local prefix, apply, taken, purged = ARGV[1] .. ':', {}, {}, {}

local function relevances(path)
  return prefix .. 'relevance:' .. path:match('^[^:]*')
end

local function unquoted(path)
  local function byte(hex) return string.char(tonumber(hex, 16)) end
  return (path:gsub(':', '\n'):gsub('%%(%x%x)', byte))
end

local function put_agent(path, relevance, rest)
  redis.call('SET', prefix .. 'agent:' .. path, '{"relevance":' .. relevance .. ',\n' .. rest)
end

function apply.agent(batch, path, row, rest)
  put_agent(path, redis.call('HGET', relevances(path), path) or 'null', rest)
  redis.call('HSET', batch.index, path, row)
end

function apply.relevance(batch, path, relevance)
  if relevance == 'null' then
    redis.call('HDEL', relevances(path), path)
  else
    redis.call('HSET', relevances(path), path, relevance)
  end
  local card = redis.call('GET', prefix .. 'agent:' .. path)
  if card then put_agent(path, relevance, card:sub(card:find('\n', 1, true) + 1)) end
end

function apply.no_relevance(batch, path)
  redis.call('UNLINK', relevances(path))
end

function apply.tenant(batch, path, row, card)
  redis.call('SET', prefix .. 'tenant:' .. path, card)
  redis.call('HSET', batch.index, path, row)
end

function apply.drop(batch, kind, path)
  redis.call('DEL', prefix .. kind .. ':' .. path)
  redis.call('HDEL', batch.index, path)
  if kind == 'tenant' then
    apply.no_relevance(batch, path)
  else
    redis.call('HDEL', relevances(path), path)
  end
  apply.purge(batch, path, batch.clock)
end

function apply.purge(batch, path, emitted)
  local name = unquoted(path)
  purged[name] = math.max(purged[name] or 0, tonumber(emitted))
end

function apply.transition(batch, emitted, transition)
  redis.call('ZADD', prefix .. 'transitions', emitted, transition)
  redis.call('ZREMRANGEBYRANK', prefix .. 'transitions', 0, -1 - ARGV[3])
end

function apply.no_transitions(batch)
  redis.call('UNLINK', prefix .. 'transitions')
end

function apply.filled(batch, layout)
  redis.call('HSET', batch.lease, 'filled', layout)
  redis.call('UNLINK', prefix .. 'relevance')  -- where earlier releases kept every tenant's
end

for n, batch in ipairs(cmsgpack.unpack(ARGV[4])) do
  taken[n] = redis.call('HGET', batch.lease, 'turn') == batch.token and 1 or 0
  if taken[n] == 1 then
    redis.call('HSET', batch.lease, 'turn', batch.next_token, 'clock', batch.clock,
      'copied', batch.copied)
    redis.call('PEXPIRE', batch.lease, ARGV[2])
    for _, write in ipairs(batch.writes) do apply[write[1]](batch, unpack(write, 2)) end
  end
end

if next(purged) then
  local listed = redis.call('ZRANGE', prefix .. 'transitions', 0, -1, 'WITHSCORES')
  for n = 1, #listed, 2 do
    local each = cjson.decode(listed[n])
    local name = type(each.agent) == 'string' and each.tenant .. '\n' .. each.agent or each.tenant
    if tonumber(listed[n + 1]) <= (purged[name] or 0) then
      redis.call('ZREM', prefix .. 'transitions', listed[n])
    end
  end
end
return taken
"""

# KEYS: every lease. ARGV: the layout. Gives nothing unless all are filled in that layout. Else for
# each: its two clocks, and in milliseconds how long it has been held and how long it has left.
LEASES = """
local now, found = redis.call('TIME'), {}
for n, lease in ipairs(KEYS) do
  local filled, clock, copied, loaded =
    unpack(redis.call('HMGET', lease, 'filled', 'clock', 'copied', 'loaded'))
  if filled ~= ARGV[1] then return false end
  local held = (now[1] + now[2] / 1e6 - loaded) * 1000
  found[n] = {tonumber(clock), tonumber(copied), held, redis.call('PTTL', lease)}
end
return found
"""

# KEYS: an index. Gives its values as one JSON array, which is far quicker to parse than a reply.
INDEX = "return '[' .. table.concat(redis.call('HVALS', KEYS[1]), ',') .. ']'"
