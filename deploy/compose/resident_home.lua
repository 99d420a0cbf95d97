-- Chooses the replica that gets the calls about resident tensors: their home.
--
-- The choice is kept in a file, so that a proxy which restarts finds the tensors again. Each choice
-- has a number, its turn. A replica that sees a later turn drops what it holds from its last one.

local folder = os.getenv("PROXY_STATE") or "/var/lib/haproxy"
local path = folder .. "/opserve-" .. (os.getenv("PROXY_LISTEN") or ":50051"):gsub("[^%w.]", "_")
local home, turn = "none", 0

local function save(new_home, new_turn)
  local file, reason = io.open(path .. ".new", "w")
  assert(file, "set PROXY_STATE to a folder that the proxy may write to: " .. tostring(reason))
  assert(file:write(new_home, " ", new_turn, "\n"))
  assert(file:close())
  assert(os.rename(path .. ".new", path))
  home, turn = new_home, new_turn
end

local function state_of(server)
  local stats = server:get_stats()
  if stats.status:find("^UP") then return "up" end
  local hangs = stats.status:find("^DOWN") and (stats.check_status or ""):find("TOUT")
  return hangs and "hangs" or "gone"
end

local function state_of_home()
  for _, server in pairs(core.backends.opserve.servers) do
    local state = server:get_addr() == home and state_of(server)
    if state and state ~= "gone" then return state end
  end
  return "gone"
end

-- To the least address, as clients of a list choose.
local function move_home()
  local least
  for _, server in pairs(core.backends.opserve.servers) do
    local address = server:get_addr()
    if state_of(server) == "up" and (not least or address < least) then least = address end
  end
  if least and least ~= home then
    local now = core.now()
    save(least, math.max(turn + 1, now.sec * 1000000 + now.usec))
  end
end

-- A home that hangs stays the home, since it still holds the tensors.
core.register_action("choose_home", {"http-req"}, function(txn)
  local state = state_of_home()
  if state == "gone" then
    core.msleep(50) -- The slots may be in the middle of getting their addresses.
    if state_of_home() == "gone" then move_home() end
    state = state_of_home()
  end
  if state == "up" then
    local ip, port = home:match("^%[?(.-)%]?:(%d+)$")
    txn:set_var("txn.turn", turn)
    txn:set_var("txn.ip", ip)
    txn:set_var("txn.port", tonumber(port))
  end
end)

core.register_init(function()
  local file = io.open(path)
  if file then
    local saved_home, saved_turn = file:read("a"):match("(%S+)%s+(%d+)%s*$")
    file:close()
    home, turn = saved_home, math.tointeger(tonumber(saved_turn or ""))
    assert(turn, path .. " is damaged; delete it, and put the resident tensors again")
  end
  save(home, turn) -- To fail now rather than at the first call.
end)
