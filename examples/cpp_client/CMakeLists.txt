# A project of its own, for an installed opserve.
cmake_minimum_required(VERSION 3.25)
project(acos_client LANGUAGES CXX)

find_package(opserve REQUIRED COMPONENTS client)

add_executable(acos_client main.cc)
target_link_libraries(acos_client PRIVATE opserve::client)
