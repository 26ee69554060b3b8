pkg_check_modules(OPEN_MPI QUIET IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
	add_executable(mpi-exchange exchange.c)
	target_link_libraries(mpi-exchange PkgConfig::OPEN_MPI)
	target_compile_options(mpi-exchange PRIVATE -Wall -Wextra -Werror)
	set_target_properties(mpi-exchange PROPERTIES
		RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/examples)
endif()
