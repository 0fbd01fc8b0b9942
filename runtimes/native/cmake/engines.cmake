# Adds each engine that is found to the target lungsdk, and names them in `engines`.

macro(use_engine name library)
  string(TOUPPER ${name} upper)
  get_filename_component(folder "${library}" DIRECTORY)
  target_sources(lungsdk PRIVATE src/${name}_engine.cpp)
  target_compile_definitions(lungsdk PRIVATE LUNGSDK_${upper})
  set_property(TARGET lungsdk APPEND PROPERTY INSTALL_RPATH "${folder}")
  list(APPEND engines ${name})
endmacro()

if(LUNGSDK_OPENVINO)
  # OpenVINO's Python package carries its headers and CMake files. It is located, not imported, which would report.
  find_package(Python3 QUIET COMPONENTS Interpreter)
  if(Python3_FOUND AND NOT CMAKE_CROSSCOMPILING)
    execute_process(
      COMMAND "${Python3_EXECUTABLE}" -c "import importlib.util as u; print(*u.find_spec('openvino').submodule_search_locations)"
      OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  find_package(OpenVINO QUIET COMPONENTS Runtime HINTS "${package}/cmake")
  if(OpenVINO_FOUND)
    target_link_libraries(lungsdk PRIVATE openvino::runtime)
    get_target_property(openvino_library openvino::runtime LOCATION)
    use_engine(openvino "${openvino_library}")
  endif()
endif()

if(LUNGSDK_ONNXRUNTIME)
  # By its files, since the CMake package in Microsoft's archives names folders that they do not have.
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h
    HINTS "${ONNXRUNTIME_ROOT}/include" PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS "${ONNXRUNTIME_ROOT}/lib")
  if(ONNXRUNTIME_INCLUDE_DIR AND ONNXRUNTIME_LIBRARY)
    target_include_directories(lungsdk SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
    target_link_libraries(lungsdk PRIVATE "${ONNXRUNTIME_LIBRARY}")
    use_engine(onnxruntime "${ONNXRUNTIME_LIBRARY}")
  endif()
endif()

if(NOT engines)
  message(FATAL_ERROR "lungsdk found no engine. Activate an environment that has its openvino extra, "
    "or set OpenVINO_DIR or ONNXRUNTIME_ROOT.")
endif()
message(STATUS "lungsdk engines: ${engines}")
