include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

option(LUNGSDK_OPENVINO "Use OpenVINO if it is found" ON)
option(LUNGSDK_ONNXRUNTIME "Use ONNX Runtime if it is found" ON)
option(LUNGSDK_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 17)
set(sdk "${PROJECT_SOURCE_DIR}/sdk/lungsdk")
set(models "${CMAKE_INSTALL_DATADIR}/lungsdk/models")
# The build tree is laid out as an install is, so the library finds the shipped models from either.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}>")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}>")
if(WIN32)
  file(RELATIVE_PATH LUNGSDK_MODELS_FROM_LIBRARY "/${CMAKE_INSTALL_BINDIR}" "/${models}")
else()
  file(RELATIVE_PATH LUNGSDK_MODELS_FROM_LIBRARY "/${CMAKE_INSTALL_LIBDIR}" "/${models}")
endif()
add_custom_target(shipped_models ALL "${CMAKE_COMMAND}" -E copy_directory "${sdk}/models" "${PROJECT_BINARY_DIR}/${models}")

if(NOT MSVC)
  add_compile_options(-Wall -Wextra)
endif()
if(LUNGSDK_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(nlohmann_json 3.9 QUIET)
find_package(OpenSSL QUIET COMPONENTS Crypto)
if(NOT nlohmann_json_FOUND OR NOT OpenSSL_FOUND)
  message(FATAL_ERROR "lungsdk needs nlohmann/json and OpenSSL. On Debian: apt install nlohmann-json3-dev libssl-dev")
endif()
find_package(Threads REQUIRED)

file(READ "${sdk}/core/reasons.json" LUNGSDK_REASONS)
file(READ "${sdk}/bundle/format1.json" LUNGSDK_FORMAT_1_SETTINGS)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${sdk}/core/reasons.json" "${sdk}/bundle/format1.json")
configure_file(cmake/built.h.in built.h @ONLY)

add_library(lungsdk SHARED
  src/api.cpp src/bundle.cpp src/engine.cpp src/film.cpp src/finding.cpp src/framing.cpp src/locator.cpp
  src/marks.cpp src/measure.cpp src/model.cpp src/outline.cpp src/perspective.cpp src/pixels.cpp src/result.cpp
  src/straightening.cpp src/volume.cpp)
add_library(lungsdk::lungsdk ALIAS lungsdk)
add_dependencies(lungsdk shipped_models)
target_include_directories(lungsdk
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(lungsdk PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(lungsdk PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 DEFINE_SYMBOL LUNGSDK_BUILDING
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  INSTALL_RPATH "$ORIGIN")  # engines that are copied beside it come before those that it was built with
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Hidden visibility does not reach the standard library's templates.
  target_link_options(lungsdk PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map")
endif()
include(cmake/engines.cmake)

install(TARGETS lungsdk EXPORT lungsdk)
install(FILES include/lungsdk.h TYPE INCLUDE)
install(DIRECTORY "${sdk}/models/" DESTINATION "${models}")
install(EXPORT lungsdk FILE lungsdkConfig.cmake NAMESPACE lungsdk:: DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/lungsdk")
write_basic_package_version_file(lungsdkConfigVersion.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH prefix_from_pkgconfig "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
configure_file(cmake/lungsdk.pc.in lungsdk.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/lungsdkConfigVersion.cmake" DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/lungsdk")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/lungsdk.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

add_subdirectory(examples)
add_subdirectory(tests)
